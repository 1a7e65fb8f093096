#include "server/api/access.h"

#include <openssl/crypto.h>

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/config/host_name.h"
#include "common/config/token_file.h"

namespace kiln {

Access::Access(AccessOptions options) : options_(std::move(options)) {
  if (options_.token_file.empty()) return;
  for (const BearerToken& token : read_token_file(options_.token_file)) {
    tokens_.push_back(
        {sha256(token.value), token.admin ? Role::kAdmin : Role::kUser, token.writer});
  }
}

// Digests are compared, all of them and in full, so the time says nothing of any token.
const Access::Token* Access::token_of(std::string_view authorization) const {
  constexpr std::string_view kScheme = "bearer ";
  if (lower(authorization.substr(0, kScheme.size())) != kScheme) return nullptr;
  const std::string digest = sha256(trim(authorization.substr(kScheme.size())));
  const Token* found = nullptr;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), kDigestBytes) == 0) found = &token;
  }
  return found;
}

bool Access::is_writer(const Credentials& credentials) const {
  const Token* token = token_of(credentials.authorization);
  return (token != nullptr && token->writer) ||
         (!credentials.subject.empty() && has(options_.writer_subjects, credentials.subject));
}

bool Access::is_admin(const Credentials& credentials) const {
  const bool owner = credentials.over_unix_socket && options_.socket_is_private;
  const Token* token = token_of(credentials.authorization);
  return (token != nullptr ? token->role == Role::kAdmin : owner) ||
         (!credentials.subject.empty() && has(options_.admin_subjects, credentials.subject));
}

std::string Access::name_of(const Credentials& credentials) const {
  constexpr size_t kFingerprintBytes = 6;
  std::vector<std::string> parts;
  if (const Token* token = token_of(credentials.authorization))
    parts.push_back("token " + to_hex(token->digest.substr(0, kFingerprintBytes)));
  if (!credentials.subject.empty()) {
    parts.push_back("certificate " + valid_utf8(credentials.subject));
  } else if (!credentials.nameless_certificate.empty()) {
    parts.push_back("certificate with the digest " +
                    to_hex(sha256(credentials.nameless_certificate).substr(0, kFingerprintBytes)));
  }
  if (credentials.uid) {
    parts.push_back(fmt::format("uid {} on {}", *credentials.uid, valid_utf8(host_name())));
  } else if (parts.empty() && credentials.over_unix_socket) {
    // The users of one machine must not pass for one caller, so each call is a caller of its own.
    parts.push_back("unidentified user " + random_name());
  }
  return parts.empty() ? "anonymous" : join(parts, ", ");
}

void Access::check(const Credentials& credentials, Role needed) const {
  if (!tokens_.empty() && token_of(credentials.authorization) == nullptr) {
    throw ServiceError(StatusCode::kUnauthenticated,
                       credentials.authorization.empty()
                           ? "this daemon needs a bearer token (KILN_TOKEN or --token-file)"
                           : "the token is not one of this daemon's");
  }
  if (needed == Role::kAdmin && !is_admin(credentials))
    throw ServiceError(StatusCode::kPermissionDenied, "this call needs the admin role");
}

}  // namespace kiln
