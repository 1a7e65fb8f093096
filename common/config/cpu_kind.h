#pragma once

#include <sys/utsname.h>

#include <string>

namespace kiln {

// Such as "x86_64" or "aarch64". A compiler has another build for each kind of CPU, and its build
// is part of every key, so what is compiled on one kind never hits on another.
inline const std::string& cpu_kind() {
  static const std::string kKind = [] {
    utsname names{};
    return std::string(::uname(&names) == 0 ? names.machine : "an unknown CPU");
  }();
  return kKind;
}

}  // namespace kiln
