#include "server/cache/shared/s3/metadata_endpoints.h"

#include <arpa/inet.h>

#include <stdexcept>

#include "common/base/text.h"
#include "common/config/loopback.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

constexpr std::string_view kEcsAgent = "169.254.170.2";
constexpr std::string_view kEksAgents[] = {"169.254.170.23", "fd00:ec2::23"};

// `what` names the setting.
std::string host_of_http_url(const std::string& text, const std::string& what) {
  if (text.starts_with("http://") || text.starts_with("https://")) {
    const std::string origin = text.substr(0, text.find_first_of("/?#", text.find("//") + 2));
    const std::optional<Url> url = parse_url(origin);
    if (url && !contains(origin, "@")) return url->host;
  }
  throw std::runtime_error(what + " must look like http://HOST[:PORT][/PATH], or https://");
}

// An IPv6 address has many spellings. Any other host is returned as it is.
std::string canonical_host(const std::string& host) {
  in6_addr address{};
  char text[INET6_ADDRSTRLEN];
  if (::inet_pton(AF_INET6, host.c_str(), &address) != 1) return host;
  return ::inet_ntop(AF_INET6, &address, text, sizeof text);
}

}  // namespace

std::string container_credentials_url(const std::string& relative_uri,
                                      const std::string& full_uri) {
  if (!relative_uri.empty()) {
    // Any other start would become part of the host.
    if (!relative_uri.starts_with('/'))
      throw std::runtime_error("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must start with a slash");
    return fmt::format("http://{}{}", kEcsAgent, relative_uri);
  }
  if (full_uri.empty()) return "";
  const std::string host =
      canonical_host(host_of_http_url(full_uri, "AWS_CONTAINER_CREDENTIALS_FULL_URI"));
  if (full_uri.starts_with("https://") || is_loopback_host(host) || host == kEcsAgent ||
      has(kEksAgents, host)) {
    return full_uri;
  }
  throw std::runtime_error(
      fmt::format("AWS_CONTAINER_CREDENTIALS_FULL_URI names {} with no TLS, which AWS allows only "
                  "for loopback, {}, {}: use https://",
                  host, kEcsAgent, join(kEksAgents, " and ")));
}

std::string instance_metadata_url(std::string endpoint, const std::string& mode) {
  if (!endpoint.empty()) {
    host_of_http_url(endpoint, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
    while (endpoint.ends_with('/')) endpoint.pop_back();
    return endpoint;
  }
  if (mode.empty() || lower(mode) == "ipv4") return "http://169.254.169.254";
  if (lower(mode) == "ipv6") return "http://[fd00:ec2::254]";
  throw std::runtime_error("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE must be IPv4 or IPv6");
}

}  // namespace kiln
