// What nvJitLink would crash on, pass over in silence, or report less clearly. Safe on any bytes.
#pragma once

#include "kiln/v1/messages.pb.h"

namespace kiln {

struct InputCheck {
  // Why it cannot be linked, if it cannot.
  std::string fault;
  // It has device code that is not relocatable, which nvJitLink leaves out.
  bool has_linked_code = false;
  // Which forms its relocatable code has. An archive may have both.
  bool has_lto_ir = false;
  bool has_other_code = false;
};

InputCheck check_input(v1::LinkInput::Kind kind, std::string_view data);

}  // namespace kiln
