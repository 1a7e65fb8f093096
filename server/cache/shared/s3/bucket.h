// The objects under one prefix of an S3 bucket. Keys are given without that prefix. Thread-safe.
// Each call throws Unreachable if the service is out of reach or will not be read, and
// std::runtime_error if it refuses a change: a WriteDenied if this replica may not store objects.
// In a bucket that keeps versions, a change also deletes the object's old versions if it may.
#pragma once

#include <atomic>

#include "server/cache/shared/s3/credentials.h"

namespace kiln {

struct ObjectHead {
  std::time_t written = 0;
  bool is_versioned = false;
};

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
  std::optional<ObjectHead> head(const std::string& key);
  // Deletes every version of the object but the current one. Returns false if some may be left,
  // and warns of the first refusal.
  bool remove_old_versions(const std::string& key);
  void renew_credentials() { credentials_.renew_if_due(); }

 private:
  Bucket(const SharedOptions& options, const AwsProfile& profile);

  std::string path_of(const std::string& key) const;
  // Signs and sends the request, and repeats it where that may help. Returns the last reply.
  HttpReply exchange(HttpRequest request);
  // Returns only a success, or the reply for an object that is not there.
  HttpReply send(const HttpRequest& request);
  std::string hint_for(const HttpReply& reply) const;
  // Returns nothing unless the request, which is about versions, succeeds.
  std::optional<HttpReply> try_for_versions(const HttpRequest& request);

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
  // When a request about versions was last refused, or 0.
  std::atomic<std::time_t> versions_refused_at_ = 0;
};

}  // namespace kiln
