// A libnvrtc. Needs only libc and the C++ library.
#pragma once

#include "common/base/shared_library.h"
#include "common/nvrtc/call.h"

namespace kiln {

class NvrtcLibrary : public SharedLibrary {
 public:
  using SharedLibrary::SharedLibrary;

  // Creates a program, compiles it, collects all that it gives, and destroys it.
  NvrtcOutput compile(const NvrtcCall& call) const;
  std::vector<int> architectures() const;

 private:
  std::string fetch(void* program, const std::string& what) const;
};

}  // namespace kiln
