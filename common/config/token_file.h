// A file of bearer tokens: one a line, perhaps followed by its roles. '#' starts a comment.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln {

struct BearerToken {
  std::string value;
  bool admin = false;
  bool writer = false;
};

// Returns at least one. Throws std::runtime_error, whose text holds no token.
std::vector<BearerToken> read_token_file(const fs::path& path);

// A password file is read in the same way, but a password may hold spaces, and may start with '#'
// if it is the only line. Throws std::runtime_error, whose text holds no password.
std::string read_password_file(const fs::path& path);

// Whether it can travel in a header.
bool is_valid_token(std::string_view token);

}  // namespace kiln
