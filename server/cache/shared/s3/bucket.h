// The objects under one prefix of an S3 bucket. Keys are given without that prefix. Thread-safe.
// Each call throws Unreachable if the service is out of reach or will not be read, and
// std::runtime_error if it refuses a change.
#pragma once

#include "server/cache/shared/s3/credentials.h"

namespace kiln {

class Bucket {
 public:
  // Does not connect. Throws std::runtime_error for options that make no sense or are not safe.
  explicit Bucket(const SharedOptions& options);

  std::string address() const;
  // Stops at the first page that brings it to `most`.
  std::vector<StoredFile> list(const std::string& start, size_t most = SIZE_MAX);
  std::optional<std::string> get(const std::string& key);
  // The first `bytes` of an object that is not empty.
  std::optional<std::string> get_start(const std::string& key, size_t bytes);
  void put(const std::string& key, std::string_view bytes);
  void remove(const std::string& key);
  // Nothing if it is not there.
  std::optional<std::time_t> written_at(const std::string& key);
  void renew_credentials() { credentials_.renew_if_due(); }

 private:
  Bucket(const SharedOptions& options, const AwsProfile& profile);

  std::string path_of(const std::string& key) const;
  // Returns only a success, or the reply for an object that is not there.
  HttpReply send(HttpRequest request);

  // Empty for AWS's own.
  const std::string endpoint_;
  std::string name_;
  // Empty, or with a closing slash.
  std::string prefix_;
  std::string region_;
  // Of the bucket, with no closing slash.
  std::string url_;
  HttpClient http_;
  AwsCredentials credentials_;
};

}  // namespace kiln
