// An HTTP client that reuses its connections. Thread-safe.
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
  // The scope for AWS's Signature Version 4, as "aws:amz:REGION:SERVICE". If it is empty, the
  // request is not signed.
  std::string signature_scope;
  std::string key_id;
  std::string secret;
  bool may_use_proxy = true;
};

struct HttpReply {
  long status = 0;
  std::string body;
  // The time in the Last-Modified header, or -1 if there is none.
  long modified = -1;
  // The value of the x-amz-version-id header. It is empty unless the bucket keeps versions.
  std::string version;
};

// Validates the endpoint of the service "S3" or "STS", and returns it with no trailing slash. An
// empty endpoint stays empty. Throws std::runtime_error if the endpoint is malformed, or if it is
// beyond loopback, has no TLS, and `allow_plaintext` is false.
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
