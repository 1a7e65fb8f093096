#include <unistd.h>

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

[[gnu::constructor]] void take_over_nvcc(int /*count*/, char** arguments) {
  kiln::traced::take_over("nvcc", is_nvcc, arguments);
}

}  // namespace
