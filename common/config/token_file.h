// Reads files of bearer tokens and passwords. A token file has one token per line, optionally
// followed by the token's roles. '#' starts a comment.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln {

struct BearerToken {
  std::string value;
  bool admin = false;
  bool writer = false;
};

// Returns at least one token. Throws std::runtime_error if the file is unreadable, is malformed or
// has no token. The error's text never contains a token.
std::vector<BearerToken> read_token_file(const fs::path& path);

// Returns the password in a file. Unlike a token, a password may contain spaces, and may start with
// '#' if it is the only line. Throws std::runtime_error, whose text never contains the password.
std::string read_password_file(const fs::path& path);

// Returns whether `token` can be sent in a header, which needs printable ASCII with no spaces.
bool is_valid_token(std::string_view token);

}  // namespace kiln
