#include "common/config/loopback.h"

#include <arpa/inet.h>

#include "common/base/text.h"

namespace kiln {

bool is_loopback_host(std::string_view host) {
  if (lower(host) == "localhost") return true;
  const bool in_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string address(in_brackets ? host.substr(1, host.size() - 2) : host);
  if (in6_addr ipv6{}; ::inet_pton(AF_INET6, address.c_str(), &ipv6) == 1) {
    // The last four bytes of a mapped address are an IPv4 address.
    return IN6_IS_ADDR_LOOPBACK(&ipv6) ||
           (IN6_IS_ADDR_V4MAPPED(&ipv6) && ipv6.s6_addr[12] == IN_LOOPBACKNET);
  }
  in_addr ipv4{};
  return !in_brackets && ::inet_pton(AF_INET, address.c_str(), &ipv4) == 1 &&
         ntohl(ipv4.s_addr) >> 24U == IN_LOOPBACKNET;
}

}  // namespace kiln
