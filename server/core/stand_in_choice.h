// Lets a program compile that includes host headers and uses nothing from them.
#pragma once

#include <functional>

#include "kiln/v1/messages.pb.h"

namespace kiln {

// `compile` fills in the result, and is told whether the host's headers are to be there, empty. It
// is called a second time only if the first fails for want of one.
void compile_past_host_headers(v1::TargetResult& result, const std::function<void(bool)>& compile);

}  // namespace kiln
