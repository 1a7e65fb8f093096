// Tells the files that hold GPU code apart by their first bytes. Safe on any bytes.
#pragma once

#include <string_view>

#include "kiln/v1/messages.pb.h"

namespace kiln {

// KIND_UNSPECIFIED for anything else, such as source. PTX must be in UTF-8, with no mark.
v1::LinkInput::Kind kind_of_binary(std::string_view bytes);

}  // namespace kiln
