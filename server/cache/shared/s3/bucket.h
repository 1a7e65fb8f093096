// Gives access to the objects under one prefix of an S3 bucket. Keys are given without that prefix.
// Thread-safe. Each method throws Unreachable if the service is out of reach or refuses a read, and
// std::runtime_error if it refuses a change. That error is a WriteDenied if this replica may not
// store objects. In a bucket with versioning, a change also deletes the object's old versions if
// this replica has the permission.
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
  // Does not connect. Throws std::runtime_error for invalid or unsafe options.
  explicit Bucket(const SharedOptions& options);

  std::string address() const;
  // Lists the objects whose keys begin with `start`. Stops after the page that brings the count to
  // at least `most`.
  std::vector<StoredFile> list(const std::string& start, size_t most = SIZE_MAX);
  std::optional<std::string> get(const std::string& key);
  // Returns the first `bytes` of an object, which must not be empty, or nothing if it is missing.
  std::optional<std::string> get_start(const std::string& key, size_t bytes);
  void put(const std::string& key, std::string_view bytes);
  void remove(const std::string& key);
  // Returns nothing if the object does not exist.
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
  // Calls `exchange`, and throws unless the reply is a success or says that the object is missing.
  HttpReply send(const HttpRequest& request);
  std::string hint_for(const HttpReply& reply) const;
  // Sends a request about object versions. Returns the reply, or nothing if the request fails.
  std::optional<HttpReply> try_for_versions(const HttpRequest& request);

  // The configured endpoint, or empty for AWS's own endpoint.
  const std::string endpoint_;
  std::string name_;
  // The prefix is empty or ends in a slash.
  std::string prefix_;
  std::string region_;
  // The bucket's URL, with no trailing slash.
  std::string url_;
  HttpClient http_;
  AwsCredentials credentials_;
  // When a request about versions was last refused, or 0.
  std::atomic<std::time_t> versions_refused_at_ = 0;
};

}  // namespace kiln
