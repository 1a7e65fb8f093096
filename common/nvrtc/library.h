// A libnvrtc loaded at run time, so that Kiln builds with no CUDA and works with any release.
// It is never unloaded. Needs only libc and the C++ library.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "common/nvrtc/call.h"

namespace kiln {

class NvrtcLibrary {
 public:
  // Throws std::runtime_error.
  explicit NvrtcLibrary(const std::string& path);

  // Null if this release lacks it.
  void* symbol(const char* name) const;

  // Calls a function that returns an nvrtcResult. The arguments must have its exact types.
  template <class... Arguments>
  int invoke(const char* name, Arguments... arguments) const {
    void* function = symbol(name);
    if (function == nullptr) throw std::runtime_error(std::string("NVRTC has no ") + name);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  // Creates a program, compiles it, collects all that it gives, and destroys it.
  NvrtcOutput compile(const NvrtcCall& call) const;
  std::vector<int> architectures() const;

 private:
  std::string fetch(void* program, const std::string& what) const;

  void* handle_;
};

std::vector<const char*> c_strings(const std::vector<std::string>& strings);

}  // namespace kiln
