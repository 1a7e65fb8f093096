// A libnvJitLink. Needs only libc and the C++ library.
#pragma once

#include "common/base/fd.h"
#include "common/base/shared_library.h"
#include "common/nvjitlink/call.h"

namespace kiln {

class LinkLibrary : private SharedLibrary {
 public:
  // Throws std::runtime_error.
  explicit LinkLibrary(const std::string& path);

  // Makes the calls, and collects all that they give or print. Use it once in a process, and only
  // in one of its own: it takes over the standard streams, and after a failure nvJitLink can crash
  // or report a broken link as a good one.
  LinkOutput link(const LinkCall& call) const;

 private:
  std::string symbol_of(const std::string& function) const;
  LinkOutput::Part fetch(void* link, const std::string& what) const;

  // Such as "_13_0". Before 12.3 there are no plain names.
  std::string suffix_;
};

}  // namespace kiln
