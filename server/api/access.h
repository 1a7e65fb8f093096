// Decides who may make which call. docs/reference/security.md has the trust model. Thread-safe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace kiln {

enum class Role { kUser, kAdmin };

struct AccessOptions {
  std::string token_file;
  std::vector<std::string> admin_subjects;
  std::vector<std::string> writer_subjects;
  // Only the daemon's own user can reach its Unix sockets.
  bool socket_is_private = true;
};

struct Credentials {
  // The value of the "authorization" header.
  std::string authorization;
  // The subject of a client certificate that TLS has verified.
  std::string subject;
  // The verified client certificate itself, if it has no subject that identifies the caller.
  std::string nameless_certificate;
  bool over_unix_socket = false;
  // The uid of the process at the other end of a Unix socket.
  std::optional<uid_t> uid;
};

class Access {
 public:
  // Throws std::runtime_error for a token file that cannot be used. No message holds a token.
  explicit Access(AccessOptions options);

  // Throws a ServiceError if the caller is not authenticated, or lacks the `needed` role.
  void check(const Credentials& credentials, Role needed) const;
  bool is_admin(const Credentials& credentials) const;
  // Returns the name by which the daemon and its operator tell callers apart, such as "token
  // 3fa9c2d1e07b". The name never contains the token itself.
  std::string name_of(const Credentials& credentials) const;
  // Returns whether the caller may store caller-made entries. No other role implies the writer
  // role.
  bool is_writer(const Credentials& credentials) const;

 private:
  struct Token {
    std::string digest;
    Role role;
    bool writer;
  };

  // Returns null if `authorization` holds none of the daemon's tokens.
  const Token* token_of(std::string_view authorization) const;

  const AccessOptions options_;
  std::vector<Token> tokens_;
};

}  // namespace kiln
