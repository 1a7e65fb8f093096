// Who may make which call. docs/reference/security.md has the trust model. Thread-safe.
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
  // Of a client certificate that TLS has verified.
  std::string subject;
  // That certificate, if it has no subject to be known by.
  std::string nameless_certificate;
  bool over_unix_socket = false;
  // Of the process at the other end of a Unix socket.
  std::optional<uid_t> uid;
};

class Access {
 public:
  // Throws std::runtime_error for a token file that cannot be used. No message holds a token.
  explicit Access(AccessOptions options);

  // Throws a ServiceError.
  void check(const Credentials& credentials, Role needed) const;
  bool is_admin(const Credentials& credentials) const;
  // By which the daemon and its operator tell callers apart, as in "token 3fa9c2d1e07b". It never
  // holds the token itself.
  std::string name_of(const Credentials& credentials) const;
  // Whether it may store what it made itself. No other role implies this one.
  bool is_writer(const Credentials& credentials) const;

 private:
  struct Token {
    std::string digest;
    Role role;
    bool writer;
  };

  // Null if it is not one of these.
  const Token* token_of(std::string_view authorization) const;

  const AccessOptions options_;
  std::vector<Token> tokens_;
};

}  // namespace kiln
