#pragma once

#include <sys/utsname.h>

#include <string>

namespace kiln {

// Returns the CPU architecture, such as "x86_64" or "aarch64". A compiler has a different build for
// each architecture, and the build is part of every key, so entries that were compiled on one
// architecture never hit on another.
inline const std::string& cpu_kind() {
  static const std::string kKind = [] {
    utsname names{};
    return std::string(::uname(&names) == 0 ? names.machine : "an unknown CPU");
  }();
  return kKind;
}

}  // namespace kiln
