#include "server/cache/shared/curl.h"

#include <fcntl.h>

#include "common/base/text.h"
#include "common/config/loopback.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

CURL* new_handle() {
  [[maybe_unused]] static const CURLcode once = ::curl_global_init(CURL_GLOBAL_DEFAULT);
  return ::curl_easy_init();
}

int close_on_exec(void*, curl_socket_t socket, curlsocktype) {
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

}  // namespace

Curl::Curl() : handle_(new_handle(), &::curl_easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
}

void Curl::reset(const std::string& url, const std::string& ca_file, Seconds connect_timeout) {
  ::curl_easy_reset(get());
  error_[0] = '\0';
  set(CURLOPT_ERRORBUFFER, error_.get());
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_SOCKOPTFUNCTION, &close_on_exec);
  set(CURLOPT_CONNECTTIMEOUT_MS, std::max(1L, static_cast<long>(connect_timeout.count() * 1000)));
  if (!url.starts_with("https:")) {
    // A proxy would carry in clear, and beyond this machine, what was meant for loopback.
    const std::string origin = url.substr(0, url.find('/', url.find("//") + 2));
    const std::string host = lower(parse_url(origin).value_or(Url()).host);
    if (is_loopback_host(host) || host.ends_with(".localhost")) set(CURLOPT_PROXY, "");
    return;
  }
  if (ca_file.empty()) return;
  set(CURLOPT_CAINFO, ca_file.c_str());
  // The file is then all that is trusted.
  ::curl_easy_setopt(get(), CURLOPT_CAPATH, nullptr);
}

void Curl::perform() {
  if (const CURLcode code = ::curl_easy_perform(get()); code != CURLE_OK)
    throw Unreachable(error_[0] != '\0' ? error_.get() : ::curl_easy_strerror(code));
}

}  // namespace kiln
