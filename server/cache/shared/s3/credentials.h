// AWS credentials, from the first of: the variables, a web identity token, the shared files, and
// credential_process. No metadata service is asked. No error holds a secret. Thread-safe.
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
  // `http` must outlive this. Throws std::runtime_error if `profile` would have a web identity
  // token sent to an endpoint that is malformed or not safe.
  AwsCredentials(HttpClient& http, const AwsProfile& profile, bool allow_plaintext);

  // Waits for new ones only if the last have expired or were refused. Throws Unreachable.
  AwsKey get();
  // Call it often, away from any request.
  void renew_if_due();
  // Returns whether others may be had now.
  bool refused(const AwsKey& key);

 private:
  std::optional<AwsKey> valid();
  AwsKey renew() KILN_REQUIRES(renewing_);
  AwsKey look_up();
  AwsKey assume_role(const AwsProfile& profile);
  std::string sts_url(const AwsProfile& profile) const;

  HttpClient& http_;
  const bool allow_plaintext_;
  const fs::path folder_ = fs::current_path();
  Mutex renewing_;
  Clock::time_point due_ KILN_GUARDED_BY(renewing_);
  Mutex mutex_;
  std::optional<AwsKey> key_ KILN_GUARDED_BY(mutex_);
  Clock::time_point fetched_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
