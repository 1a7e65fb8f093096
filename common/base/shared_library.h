// A library that is loaded with dlopen, so that Kiln builds without CUDA and works with any CUDA
// release. The library is never unloaded. This header needs only libc and the C++ library.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace kiln {

class SharedLibrary {
 public:
  // Throws std::runtime_error if the library cannot be loaded.
  explicit SharedLibrary(const std::string& path)
      : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    if (handle_ == nullptr) throw std::runtime_error(::dlerror());
  }

  // Returns null if the library has no such symbol.
  void* symbol(const std::string& name) const { return ::dlsym(handle_, name.c_str()); }

  // Calls the function `name` and returns its result code. The arguments must have exactly the
  // types of its parameters. Throws std::runtime_error if the library has no such function.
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
