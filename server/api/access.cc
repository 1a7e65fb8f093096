#include "server/api/access.h"

#include <openssl/crypto.h>

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/config/token_file.h"

namespace kiln {

Access::Access(AccessOptions options) : options_(std::move(options)) {
  if (options_.token_file.empty()) return;
  for (const BearerToken& token : read_token_file(options_.token_file)) {
    tokens_.push_back({sha256(token.value), token.admin ? Role::kAdmin : Role::kUser});
  }
}

// Digests are compared, all of them and in full, so the time says nothing of any token.
std::optional<Role> Access::role_of(std::string_view authorization) const {
  constexpr std::string_view kScheme = "bearer ";
  if (lower(authorization.substr(0, kScheme.size())) != kScheme) return std::nullopt;
  const std::string digest = sha256(trim(authorization.substr(kScheme.size())));
  std::optional<Role> role;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), kDigestBytes) == 0) role = token.role;
  }
  return role;
}

void Access::check(const Credentials& credentials, Role needed) const {
  const bool owner = credentials.over_unix_socket && options_.socket_is_private;
  const std::optional<Role> role = !tokens_.empty() ? role_of(credentials.authorization)
                                   : owner          ? Role::kAdmin
                                                    : Role::kUser;
  if (!role) {
    throw ServiceError(StatusCode::kUnauthenticated,
                       credentials.authorization.empty()
                           ? "this daemon needs a bearer token (KILN_TOKEN or --token-file)"
                           : "the token is not one of this daemon's");
  }
  const bool admin_subject =
      !credentials.subject.empty() && has(options_.admin_subjects, credentials.subject);
  if (needed == Role::kAdmin && role != Role::kAdmin && !admin_subject) {
    throw ServiceError(StatusCode::kPermissionDenied, "this call needs the admin role");
  }
}

}  // namespace kiln
