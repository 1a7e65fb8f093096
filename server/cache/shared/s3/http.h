// HTTP requests, over connections that are kept. Thread-safe.
#pragma once

#include "common/base/mutex.h"
#include "server/cache/shared/curl.h"

namespace kiln {

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // Each is "name: value".
  std::vector<std::string> headers;
  std::string_view body;
  // For AWS's Signature Version 4, as "aws:amz:REGION:SERVICE". Empty for none.
  std::string signature_scope;
  std::string key_id;
  std::string secret;
  bool may_use_proxy = true;
};

struct HttpReply {
  long status = 0;
  std::string body;
  // From Last-Modified, or -1.
  long modified = -1;
  // From x-amz-version-id. It is empty unless the bucket keeps versions.
  std::string version;
};

// The endpoint of the service "S3" or "STS", with no closing slash. An empty one stays empty.
// Throws std::runtime_error if it is malformed, or has no TLS beyond loopback and that is not
// allowed.
std::string checked_endpoint(std::string endpoint, const std::string& service,
                             bool allow_plaintext);

class HttpClient {
 public:
  HttpClient(std::string ca_file, Seconds timeout)
      : ca_file_(std::move(ca_file)), timeout_(timeout) {}

  // Throws Unreachable if no whole reply comes.
  HttpReply send(const HttpRequest& request);

 private:
  Curl take();

  const std::string ca_file_;
  const Seconds timeout_;
  Mutex mutex_;
  std::vector<Curl> idle_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
