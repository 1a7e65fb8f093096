// Loads and calls libnvJitLink. This needs only libc and the C++ library.
#pragma once

#include "common/base/fd.h"
#include "common/base/shared_library.h"
#include "common/nvjitlink/call.h"

namespace kiln {

class LinkLibrary : private SharedLibrary {
 public:
  // Throws std::runtime_error if the library cannot be loaded or is not nvJitLink.
  explicit LinkLibrary(const std::string& path);

  // Runs the link, and collects everything that nvJitLink returns or prints. Call this only once,
  // in a dedicated process: it redirects the standard streams, and after a failure nvJitLink can
  // crash or report a broken link as successful.
  LinkOutput link(const LinkCall& call) const;

 private:
  std::string symbol_of(const std::string& function) const;
  LinkOutput::Part fetch(void* link, const std::string& what) const;

  // The version suffix of the library's symbols, such as "_13_0". Before CUDA 12.3, the library has
  // no symbols without a suffix.
  std::string suffix_;
};

}  // namespace kiln
