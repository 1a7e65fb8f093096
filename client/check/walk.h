// Searches folders and archives for files that may hold GPU code, and recognizes such files by
// their content.
#pragma once

#include <functional>

#include "client/check/triton.h"
#include "common/base/files.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::checking {

struct Binary {
  // The path to show. For a member of an archive, it is the archive's path and the member's name.
  std::string path;
  v1::LinkInput::Kind kind;
  const MappedFile& file;
  TritonFiles triton;
};

struct Visitor {
  // Called once for each binary, however many links lead to it.
  std::function<void(const Binary&)> on_binary;
  // Called for each file that is damaged or unreadable, or for which `on_binary` throws a Refusal.
  std::function<void(const std::string& path, const v1::Error&)> on_failure;
  // Called for each tar file or compressed file, which may hold binaries but is not unpacked.
  std::function<void(const std::string& path)> on_other_archive;
};

// Calls the visitor for the files at or under `path`. Throws std::system_error if `path` itself
// cannot be read.
void walk(const fs::path& path, const Visitor& visitor);

}  // namespace kiln::checking
