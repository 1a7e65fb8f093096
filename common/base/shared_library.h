// A library loaded at run time, so that Kiln builds with no CUDA and works with any release.
// It is never unloaded. Needs only libc and the C++ library.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace kiln {

class SharedLibrary {
 public:
  // Throws std::runtime_error.
  explicit SharedLibrary(const std::string& path)
      : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw std::runtime_error(::dlerror());
  }

  // Null if this release lacks it.
  void* symbol(const std::string& name) const { return ::dlsym(handle_, name.c_str()); }

  // Calls a function that returns a result code. The arguments must have its exact types.
  template <class... Arguments>
  int invoke(const std::string& name, Arguments... arguments) const {
    void* function = symbol(name);
    if (function == nullptr) throw std::runtime_error("it has no " + name);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* handle_;
};

inline std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace kiln
