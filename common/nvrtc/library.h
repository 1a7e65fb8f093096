// Loads and calls libnvrtc. This needs only libc and the C++ library.
#pragma once

#include "common/base/shared_library.h"
#include "common/nvrtc/call.h"

namespace kiln {

class NvrtcLibrary : public SharedLibrary {
 public:
  using SharedLibrary::SharedLibrary;

  // Creates a program, compiles it, collects all its outputs, and destroys it. A compile error is
  // reported in the output's `result` and `log`.
  NvrtcOutput compile(const NvrtcCall& call) const;
  std::vector<int> architectures() const;

 private:
  std::string fetch(void* program, const std::string& what) const;
};

}  // namespace kiln
