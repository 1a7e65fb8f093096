#include <unistd.h>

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
// run, and keeps the output. So the output gets code for the real GPU too, where nvcc can add that.
void add_real_gpu_to_native(char** arguments) {
  const char* real = std::getenv(kiln::protocol::kRealArchitectureVariable);
  if (real == nullptr || *real == '\0' || !is_nvcc(arguments[0])) return;
  const std::string code = std::string("-gencode=arch=compute_") + real + ",code=sm_" + real;
  bool is_native = false;
  for (char** each = arguments + 1; *each != nullptr; ++each) {
    const std::string_view word = *each;
    is_native |= word == "native" || word == "-arch=native" || word == "--gpu-architecture=native";
    // A command that reads its standard input, or that runs the program, cannot be run twice.
    if (word == "-" || word == "-run" || word == "--run" || word == code) return;
  }
  if (is_native) kiln::traced::try_with_argument(arguments, code);
}

[[gnu::constructor]] void take_over_nvcc(int /*count*/, char** arguments) {
  if (arguments[0] != nullptr) add_real_gpu_to_native(arguments);
  kiln::traced::take_over("nvcc", is_nvcc, arguments);
}

}  // namespace
