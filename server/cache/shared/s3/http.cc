#include "server/cache/shared/s3/http.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "server/cache/shared/transport.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

constexpr size_t kMaxIdleConnections = 32;
// Far beyond any entry, since large outputs come in chunks.
constexpr size_t kLargestReply = 256 * kMiB;

size_t append_to_body(char* data, size_t, size_t size, void* target) noexcept {
  std::string& body = *static_cast<std::string*>(target);
  if (body.size() + size > kLargestReply) return 0;
  body.append(data, size);
  return size;
}

size_t read_version_header(char* data, size_t, size_t size, void* target) noexcept {
  const std::string_view line(data, size);
  const size_t colon = line.find(':');
  if (colon != std::string_view::npos && lower(line.substr(0, colon)) == "x-amz-version-id") {
    // A bucket whose versioning is suspended gives "null", and overwrites that version.
    const std::string_view version = trim(line.substr(colon + 1));
    if (version != "null") *static_cast<std::string*>(target) = version;
  }
  return size;
}

}  // namespace

std::string checked_endpoint(std::string endpoint, const std::string& service,
                             bool allow_plaintext) {
  if (endpoint.empty()) return endpoint;
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string what = fmt::format("the {} endpoint", service);
  const bool has_tls = endpoint.starts_with("https://");
  const std::optional<Url> url = parse_url(endpoint);
  if (!url || contains(endpoint, "@") || (!has_tls && !endpoint.starts_with("http://")))
    throw std::runtime_error(what + " must look like https://HOST[:PORT] or http://HOST[:PORT]");
  if (!has_tls) check_plaintext_is_allowed(url->host, allow_plaintext, what, "https://");
  return endpoint;
}

Curl HttpClient::take() {
  const MutexLock lock(mutex_);
  if (idle_.empty()) return {};
  Curl curl = std::move(idle_.back());
  idle_.pop_back();
  return curl;
}

HttpReply HttpClient::send(const HttpRequest& request) {
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, &::curl_slist_free_all);
  for (const std::string& header : request.headers)
    headers.reset(::curl_slist_append(headers.release(), header.c_str()));

  HttpReply reply;
  Curl curl = take();
  curl.reset(request.url, ca_file_, timeout_);
  curl.set(CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_.count() * 1000));
  curl.set(CURLOPT_HTTPHEADER, headers.get());
  curl.set(CURLOPT_WRITEFUNCTION, &append_to_body);
  curl.set(CURLOPT_WRITEDATA, &reply.body);
  curl.set(CURLOPT_HEADERFUNCTION, &read_version_header);
  curl.set(CURLOPT_HEADERDATA, &reply.version);
  if (!request.may_use_proxy) curl.set(CURLOPT_PROXY, "");
  curl.set(CURLOPT_BUFFERSIZE, static_cast<long>(256 * kKiB));
  curl.set(CURLOPT_FILETIME, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    curl.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl.set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    // Waiting to be told to go on would cost a round trip.
    curl.set(CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
  }
  if (request.method == "HEAD") curl.set(CURLOPT_NOBODY, 1L);
  curl.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (!request.signature_scope.empty()) {
    curl.set(CURLOPT_AWS_SIGV4, request.signature_scope.c_str());
    curl.set(CURLOPT_USERNAME, request.key_id.c_str());
    curl.set(CURLOPT_PASSWORD, request.secret.c_str());
  }
  curl.perform();
  ::curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  ::curl_easy_getinfo(curl.get(), CURLINFO_FILETIME, &reply.modified);

  const MutexLock lock(mutex_);
  if (idle_.size() < kMaxIdleConnections) idle_.push_back(std::move(curl));
  return reply;
}

}  // namespace kiln
