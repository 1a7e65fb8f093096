#include "client/sdk/cpp/endpoint.h"

#include "common/base/bounded_read.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/config/loopback.h"
#include "common/config/token_file.h"
#include "common/nvrtc/install_label.h"

namespace kiln {
namespace {

std::string given_or(const std::string& given, const char* variable) {
  return given.empty() ? environment(variable) : given;
}

std::string read_pem_file(const std::string& path) {
  constexpr uint64_t kMaxPemBytes = 16 * kMiB;
  return path.empty() ? "" : read_file(path, kMaxPemBytes);
}

std::string token_from(const ClientOptions& options) {
  std::string token =
      options.token_file.empty() ? given_or(options.token, "KILN_TOKEN") : options.token;
  const std::string file = given_or(options.token_file, "KILN_TOKEN_FILE");
  if (token.empty() && !file.empty()) return read_token_file(file)[0].value;
  token = trim(token);
  if (!is_valid_token(token)) throw std::runtime_error("the token must be ASCII, with no spaces");
  return token;
}

// Returns the server as gRPC names it, or "" for the per-user daemon.
std::string server_address(const ClientOptions& options) {
  const std::string server = given_or(options.server, "KILN_SERVER");
  std::string_view rest = server;
  if (consume(rest, "https://") || consume(rest, "http://")) {
    if (rest.empty()) throw ServiceError(StatusCode::kFailedPrecondition, server + " has no host");
  }
  return (rest.starts_with('/') || rest.starts_with("./") ? "unix:" : "") + std::string(rest);
}

bool asks_for_tls(const ClientOptions& options) {
  return given_or(options.server, "KILN_SERVER").starts_with("https://") ||
         !given_or(options.tls_ca, "KILN_TLS_CA").empty() ||
         !given_or(options.tls_client_cert, "KILN_TLS_CLIENT_CERT").empty();
}

bool allows_plaintext(const ClientOptions& options) {
  return options.allow_plaintext || is_switched_on("KILN_ALLOW_PLAINTEXT");
}

// Returns the members of an "ipv4:" or "ipv6:" list, or nothing for other addresses.
std::vector<std::string_view> listed_addresses(std::string_view address) {
  if (!consume(address, "ipv4:") && !consume(address, "ipv6:")) return {};
  if (!consume(address, "///")) consume(address, "/");
  return split(address, ',');
}

// `address` is HOST or HOST:PORT.
bool is_loopback_address(std::string_view address) {
  if (is_loopback_host(address)) return true;
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || !parse_unsigned(address.substr(colon + 1))) return false;
  // Without brackets, the last part of an IPv6 address is no port.
  const std::string_view host = address.substr(0, colon);
  return (host.starts_with('[') || !contains(host, ":")) && is_loopback_host(host);
}

// Returns false for any form that is not known to be local. That includes "dns://SERVER/localhost",
// where the name server could give any address.
bool stays_on_this_machine(std::string_view address) {
  if (address.starts_with("unix:") || address.starts_with("unix-abstract:")) return true;
  if (const auto listed = listed_addresses(address); !listed.empty())
    return std::ranges::all_of(listed, is_loopback_address);
  if (consume(address, "dns:") && !consume(address, "///")) consume(address, "/");
  return is_loopback_address(address);
}

std::string own_nvrtc_label() {
  try {
    const std::vector<fs::path> found = search_nvrtc({});
    return found.empty() ? "" : install_label(inspect_nvrtc(found[0]));
  } catch (const std::runtime_error&) {
    // The daemon will report the broken NVRTC, unless it has another NVRTC to use.
    return "";
  }
}

}  // namespace

void check_transport_security(const ClientOptions& options) {
  const std::string address = server_address(options);
  if (address.empty() || stays_on_this_machine(address)) return;
  if (asks_for_tls(options) || allows_plaintext(options)) return;
  throw ServiceError(
      StatusCode::kFailedPrecondition,
      address +
          " is beyond loopback, so it needs TLS: give --tls-ca (KILN_TLS_CA) or an https:// "
          "address, or else --allow-plaintext (KILN_ALLOW_PLAINTEXT=1) if you trust that network");
}

Endpoint::Endpoint(ClientOptions options) : address(server_address(options)) {
  check_transport_security(options);
  try {
    if (address.empty()) {
      per_user.emplace(std::move(options.daemon));
      may_start = options.start_daemon;
      if (options.own_nvrtc) nvrtc = own_nvrtc_label();
      return;
    }
    token = token_from(options);
    if (address.starts_with("unix:")) return;
    tls = asks_for_tls(options);
    const std::string ca_file = given_or(options.tls_ca, "KILN_TLS_CA");
    ca = read_pem_file(ca_file);
    certificate = read_pem_file(given_or(options.tls_client_cert, "KILN_TLS_CLIENT_CERT"));
    key = read_pem_file(given_or(options.tls_client_key, "KILN_TLS_CLIENT_KEY"));
    if (certificate.empty() != key.empty())
      throw std::runtime_error(
          "give both --tls-client-cert (KILN_TLS_CLIENT_CERT) and --tls-client-key "
          "(KILN_TLS_CLIENT_KEY), or neither");
    // Given an empty CA file, gRPC would trust the system's CAs.
    if (!ca_file.empty() && ca.empty()) throw std::runtime_error(ca_file + " holds no certificate");
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kFailedPrecondition, problem.what());
  }
}

std::string Endpoint::address_to_connect() const {
  if (!per_user) return address;
  return "unix:" + (may_start ? per_user->start() : per_user->socket()).string();
}

bool Endpoint::is_fleet() const {
  return address.starts_with("dns:/") || address.starts_with("ipv4:") ||
         address.starts_with("ipv6:");
}

std::string Endpoint::authority() const {
  // gRPC would take a whole list for one host's name, which no certificate has.
  const std::vector<std::string_view> listed = listed_addresses(address);
  return listed.empty() ? "" : std::string(listed[0]);
}

bool is_switched_on(const char* variable) {
  return has(std::array{"1", "true", "yes", "on"}, lower(environment(variable)));
}

}  // namespace kiln
