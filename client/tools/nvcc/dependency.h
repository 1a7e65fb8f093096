// One thing that a compile depends on, and its state now. A manifest holds the former alone. The
// states are hashed into the next key, so no file's content and no variable's value is stored.
#pragma once

#include <set>

#include "client/tools/nvcc/command.h"
#include "client/tools/nvcc/trace_record.h"

namespace kiln::nvcc {

// A dependency is one of these characters and a text, in which paths are portable. They are stored.
enum class Aspect : char {
  // Absent, a folder, or a file's digest.
  kContent = 'F',
  kListing = 'L',
  kModificationTime = 'M',
  // Of two paths.
  kEqualTimes = 'T',
  kVariable = 'V',
  // Which file a name finds on PATH.
  kProgram = 'P',
  // These keep a hit to where the compile was. The first is of a folder, relative to another.
  kSpelling = 'S',
  kRealPath = 'R',
  kWorkingDirectory = 'W',
};

using Dependencies = std::set<std::string, std::less<>>;

std::string dependency(Aspect aspect, std::string_view text, std::string_view second = "");

// Throws std::runtime_error for an aspect that this release does not know.
std::string state_of(std::string_view dependency, const Invocation& invocation);

FileStamp stamp_of(const std::string& path);

// The folders of the caller's PATH.
std::vector<std::string> search_path(const Invocation& invocation);

}  // namespace kiln::nvcc
