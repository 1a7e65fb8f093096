#pragma once

#include "server/core/compile_run.h"

namespace kiln {

// For each target, selects the first of the request's variants that compiles and fits. Later
// variants are not compiled. Throws a ServiceError if the request is malformed or too large.
v1::SelectResponse select_variants(CallScope& scope, const v1::SelectRequest& request);

}  // namespace kiln
