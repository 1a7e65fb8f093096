#pragma once

#include "server/core/compile_run.h"

namespace kiln {

// Variants after the winner are not compiled.
v1::SelectResponse select_variants(CallScope& scope, const v1::SelectRequest& request);

}  // namespace kiln
