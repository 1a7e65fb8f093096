#include <unistd.h>

#include <vector>

#include "client/guest/protocol.h"
#include "client/traced/drop_in.h"
#include "common/base/path_text.h"

namespace {

// A wrapper may have taken nvcc's name, and left the program beside its profile as nvcc.real.
bool is_nvcc(std::string_view path) {
  const std::string_view name = kiln::base_name(path);
  return name == "nvcc" ||
         (name.find("nvcc") != std::string_view::npos && !name.starts_with("__nvcc") &&
          ::access((kiln::before_base_name(path) + "nvcc.profile").c_str(), F_OK) == 0);
}

// Under --as, "native" means the named GPU. A build tool sees the same command in a later plain
// run, and keeps the output. So the output gets code for the real GPU too.
void add_real_gpu_to_native(char** arguments) {
  const char* real = std::getenv(kiln::protocol::kRealArchitectureVariable);
  if (real == nullptr || *real == '\0' || !is_nvcc(arguments[0])) return;
  std::string code = std::string("-gencode=arch=compute_") + real + ",code=sm_" + real;
  std::vector<char*> extended;
  bool is_native = false;
  for (; *arguments != nullptr; ++arguments) {
    const std::string_view word = *arguments;
    is_native |= word == "native" || word == "-arch=native" || word == "--gpu-architecture=native";
    // These outputs hold code for a single GPU.
    for (const char* flag : {"-cubin", "--cubin", "-ptx", "--ptx", "-E", code.c_str()}) {
      if (word == flag) return;
    }
    extended.push_back(*arguments);
  }
  if (!is_native) return;
  extended.insert(extended.end(), {code.data(), nullptr});
  ::execv(kiln::traced::started_by(), extended.data());
}

[[gnu::constructor]] void take_over_nvcc(int /*count*/, char** arguments) {
  if (arguments[0] != nullptr) add_real_gpu_to_native(arguments);
  kiln::traced::take_over("nvcc", is_nvcc, arguments);
}

}  // namespace
