#include "client/traced/drop_in.h"

[[gnu::constructor]] static void take_over_nvcc(int /*count*/, char** arguments) {
  kiln::traced::take_over(
      "nvcc", [](std::string_view path) { return path.ends_with("/nvcc"); }, arguments);
}
