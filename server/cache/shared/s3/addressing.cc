#include "server/cache/shared/s3/addressing.h"

#include <stdexcept>

#include "common/base/text.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

bool is_ip_address(std::string_view host) {
  return contains(host, ":") ||
         (split(host, '.').size() == 4 && host.find_first_not_of("0123456789.") == host.npos);
}

bool can_be_in_host(std::string_view bucket, bool has_tls) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-.";
  if (bucket.size() < 3 || bucket.size() > 63 || is_ip_address(bucket)) return false;
  // A wildcard certificate covers no name with further dots.
  if (has_tls && contains(bucket, ".")) return false;
  const std::string labels = fmt::format(".{}.", bucket);
  return bucket.find_first_not_of(kAllowed) == bucket.npos && !contains(labels, "..") &&
         !contains(labels, ".-") && !contains(labels, "-.");
}

}  // namespace

std::string bucket_url(const std::string& bucket, const std::string& endpoint, bool is_awss,
                       const std::string& style) {
  if (!style.empty() && style != "auto" && style != "path" && style != "virtual") {
    throw std::runtime_error(fmt::format(
        "the AWS profile's addressing_style is '{}', and must be auto, path or virtual", style));
  }
  const bool is_wanted = is_awss ? style != "path" : style == "virtual";
  if (is_wanted && can_be_in_host(bucket, endpoint.starts_with("https://")) &&
      !is_ip_address(parse_url(endpoint).value_or(Url()).host)) {
    return std::string(endpoint).insert(endpoint.find("//") + 2, bucket + ".");
  }
  return endpoint + "/" + bucket;
}

}  // namespace kiln
