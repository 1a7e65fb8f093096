// Finds the files that may hold GPU code, by their content, in folders and in archives.
#pragma once

#include <functional>

#include "common/base/files.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::checking {

struct Binary {
  // The path to show. For a member of an archive, it is the archive's path and the member's name.
  std::string path;
  v1::LinkInput::Kind kind;
  const MappedFile& file;
  // The text of the JSON file beside a cubin, or "".
  std::string metadata;
};

using OnBinary = std::function<void(const Binary&)>;
using OnFailure = std::function<void(const std::string& path, const v1::Error&)>;

// Calls `on_binary` once for each binary at or under `path`, however many links lead to it. Calls
// `on_failure` for each file that is damaged or unreadable, or for which `on_binary` throws a
// Refusal. Throws std::system_error if `path` itself cannot be read.
void walk(const fs::path& path, const OnBinary& on_binary, const OnFailure& on_failure);

}  // namespace kiln::checking
