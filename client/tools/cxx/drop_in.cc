#include "client/traced/drop_in.h"
#include "client/traced/programs.h"
#include "common/base/path_text.h"

[[gnu::constructor]] static void take_over_cxx(int /*count*/, char** arguments) {
  using namespace kiln;
  traced::take_over(
      "cxx", [](std::string_view path) { return traced::is_compiler_driver(base_name(path)); },
      arguments);
}
