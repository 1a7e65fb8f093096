#include "client/tools/nvcc/tracer.h"

#include <algorithm>

#include "client/traced/tracer.h"

// Gives nvcc's front ends another path of the source to hash into internal names, if the relay has
// named one. glibc hands a constructor the very array that main gets.
[[gnu::constructor]] static void rename_nvcc_source(int count, char** arguments) {
  using namespace kiln::traced;
  const bool is_linked = std::any_of(arguments, arguments + count, kiln::nvcc::is_relocatable_flag);
  char* name = variable_in_tracer(is_linked ? kLinkNameVariable : kSourceNameVariable);
  for (int i = 1; name != nullptr && i < count; ++i) {
    if (std::strcmp(arguments[i - 1], "--orig_src_path_name") == 0) arguments[i] = name;
  }
}
