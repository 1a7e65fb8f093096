// Chooses what a program needs beside the stand-in headers.
#pragma once

#include <functional>

#include "kiln/v1/messages.pb.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {

// Fills in the result.
using CompileWith = std::function<void(StandIns, v1::TargetResult&)>;

// Compiles again for as long as the error is one that a further addition mends. Returns the
// additions of the last compile, whose result it leaves.
StandIns choose_stand_ins(v1::TargetResult& result, const CompileWith& compile);

}  // namespace kiln
