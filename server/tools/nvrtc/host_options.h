// Handles the options that nvcc passes to the host's compiler. That compiler also preprocesses
// device code, so its options can change device code. Kiln drops such an option only if its sole
// possible effect on device code is a predefined macro, and refuses a program that uses that macro.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/nvrtc/options.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

// Returns the options that `option` passes to the host's compiler, each joined with its value in
// one word. Returns an empty list if `option` is not for that compiler.
std::vector<std::string> host_compiler_words(const Option& option);

// Whether an option of the host's compiler is one that can be dropped.
bool can_drop_host_option(std::string_view word);

// Returns whether a dropped option could have defined this macro. NVIDIA's own headers test some of
// these macros only for the sake of host code, so those do not count if `in_nvidias_header`.
bool is_host_macro(std::string_view identifier, bool in_nvidias_header);

// The name of an entry's output that lists such macros, with spaces between them, if the headers
// name any. Requests with and without the dropped options share the entry.
constexpr const char* kHostMacrosOutput = "host-macros";

// Throws a Refusal with INVALID_OPTION if a dropped option would have defined a macro that the
// program's own text or `in_headers` names, unless the options also define or undefine that macro
// explicitly. `in_headers` is the entry's kHostMacrosOutput.
void check_host_macros(const v1::Program& program, std::string_view in_headers);

}  // namespace kiln
