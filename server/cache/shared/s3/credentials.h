// Gets and renews AWS credentials. They come from the first available source: the environment
// variables, a web identity token, the shared files, credential_process, the container's endpoint
// if the variables name one, and the instance's role if the operator allows that. No error message
// contains a secret. Thread-safe.
#pragma once

#include "server/cache/shared/s3/http.h"
#include "server/cache/shared/s3/profile.h"

namespace kiln {

struct AwsKey {
  std::string id;
  std::string secret;
  std::string session_token;
  std::optional<std::time_t> expiry;
};

class AwsCredentials {
 public:
  // `http` must outlive this. Throws std::runtime_error if the settings name an endpoint for
  // credentials that is malformed or not safe.
  AwsCredentials(HttpClient& http, const AwsProfile& profile, const SharedOptions& options);

  // Returns the current credentials. Blocks to fetch new credentials only if there are none yet, or
  // if the last have expired or were refused. Throws Unreachable on failure.
  AwsKey get();
  // Renews the credentials if they are due for renewal. Call this often, from a background thread.
  void renew_if_due();
  // Reports that the service refused `key`. Returns whether `get` may now give other credentials.
  bool refused(const AwsKey& key);

 private:
  std::optional<AwsKey> valid();
  AwsKey renew() KILN_REQUIRES(renewing_);
  AwsKey look_up();
  AwsKey assume_role(const AwsProfile& profile);
  AwsKey ask_container(const std::string& url, const AwsProfile& profile);
  AwsKey ask_instance(const std::string& url);
  // Returns "" if the instance's metadata service may not be asked.
  std::string instance_url(const AwsProfile& profile) const;
  std::string sts_url(const AwsProfile& profile) const;

  HttpClient& http_;
  const bool allow_plaintext_;
  const bool use_instance_role_;
  const fs::path folder_ = fs::current_path();
  Mutex renewing_;
  Clock::time_point due_ KILN_GUARDED_BY(renewing_);
  Mutex mutex_;
  std::optional<AwsKey> key_ KILN_GUARDED_BY(mutex_);
  Clock::time_point fetched_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
