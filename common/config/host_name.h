#pragma once

#include <sys/utsname.h>

#include <string>

namespace kiln {

inline const std::string& host_name() {
  static const std::string kName = [] {
    utsname names{};
    return std::string(::uname(&names) == 0 ? names.nodename : "an unknown host");
  }();
  return kName;
}

}  // namespace kiln
