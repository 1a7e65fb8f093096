// nvcc has the host's compiler preprocess device code too, so that compiler's options can change
// it. Kiln drops only those that can do so through a predefined macro at most, and refuses a
// program that names such a macro.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/nvrtc/options.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

// The options that `option` hands to the host's compiler, each with its value glued to it.
// Empty if it is not for that compiler.
std::vector<std::string> host_compiler_words(const Option& option);

// Whether an option of the host's compiler is one that can be dropped.
bool can_drop_host_option(std::string_view word);

// Whether a dropped option could have defined this macro. NVIDIA's own headers ask for some of
// them only to learn about the host's side, so there those do not count.
bool is_host_macro(std::string_view identifier, bool in_nvidias_header);

// The name of an entry's output that lists such macros, with spaces between them, if the headers
// name any. Requests with and without the dropped options share the entry.
constexpr const char* kHostMacrosOutput = "host-macros";

// Throws INVALID_OPTION if an option would have defined a macro that the program's own text or
// `in_headers` names, unless the options also define or undefine that macro themselves.
void check_host_macros(const v1::Program& program, std::string_view in_headers);

}  // namespace kiln
