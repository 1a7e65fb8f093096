#include "server/cache/shared/transport.h"

#include <unistd.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/config/loopback.h"

namespace kiln {

void check_plaintext_is_allowed(const std::string& host, bool is_allowed, const std::string& what,
                                const std::string& tls_scheme) {
  if (is_allowed || is_loopback_host(host)) return;
  throw std::runtime_error(
      fmt::format("{} names {}, which is beyond loopback, with no TLS, so credentials and kernels "
                  "would cross the network in clear: use {}, or else give "
                  "--remote-allow-plaintext (KILN_REMOTE_ALLOW_PLAINTEXT=1)",
                  what, host, tls_scheme));
}

void check_no_ca_is_given(const SharedOptions& options, const std::string& scheme) {
  if (options.ca_file.empty()) return;
  throw std::runtime_error(fmt::format(
      "--remote-ca is given, but {} has no TLS: use rediss:// or an https:// endpoint, or else "
      "leave out --remote-ca",
      scheme));
}

std::string checked_pem_file(const std::string& file, const std::string& kind,
                             const std::string& what) {
  std::string text;
  try {
    text = read_file(file);
  } catch (const std::system_error& problem) {
    throw std::runtime_error(fmt::format("{}: {}", what, problem.what()));
  }
  if (!contains(text, kind + "-----"))
    throw std::runtime_error(fmt::format("{}: {} holds no PEM {}", what, file, lower(kind)));
  // OpenSSL would ask for the passphrase at the terminal, for each connection.
  if (kind == "PRIVATE KEY" && (contains(text, "BEGIN ENCRYPTED") || contains(text, ",ENCRYPTED")))
    throw std::runtime_error(fmt::format("{}: the key in {} needs a passphrase", what, file));
  return fs::absolute(file);
}

std::string ca_file_or_systems(const std::string& given, const std::string& what) {
  if (!given.empty()) return checked_pem_file(given, "CERTIFICATE", what);
  for (const std::string& path : std::initializer_list<std::string>{
           environment("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (::access(path.c_str(), R_OK) == 0) return fs::absolute(path);
  }
  return "";
}

}  // namespace kiln
