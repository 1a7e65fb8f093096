// Identifies the kind of a file of GPU code from its first bytes. Any input is safe.
#pragma once

#include <string_view>

#include "kiln/v1/messages.pb.h"

namespace kiln {

// Returns KIND_UNSPECIFIED for an unrecognised file, such as source code. PTX is recognised only in
// UTF-8 with no byte-order mark.
v1::LinkInput::Kind kind_of_binary(std::string_view bytes);

}  // namespace kiln
