// Chooses which optional additions to the stand-in headers a program needs. See StandIns.
#pragma once

#include <functional>

#include "kiln/v1/messages.pb.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {

// Compiles with the given additions, and fills in the result.
using CompileWith = std::function<void(StandIns, v1::TargetResult&)>;

// Compiles with no additions, and then again for as long as a further addition could fix the error.
// Returns the additions of the last compile, and leaves that compile's result in `result`.
StandIns choose_stand_ins(v1::TargetResult& result, const CompileWith& compile);

}  // namespace kiln
