// Checks a link's input for problems that nvJitLink would crash on, ignore silently, or report less
// clearly. Any bytes are safe input.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln {

struct InputCheck {
  // Why the input cannot be linked, or empty if it can.
  std::string fault;
  // True if the input has device code that is not relocatable, which nvJitLink leaves out.
  bool has_linked_code = false;
  // Whether the input's relocatable code is LTO IR or other code. An archive may have both.
  bool has_lto_ir = false;
  bool has_other_code = false;
};

InputCheck check_input(v1::LinkInput::Kind kind, std::string_view data);

}  // namespace kiln
