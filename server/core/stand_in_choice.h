// Chooses the set of stand-in headers with which a program compiles.
#pragma once

#include <functional>

#include "server/cache/entry.h"
#include "server/tools/nvrtc/stand_ins.h"

namespace kiln {

// Fills in the result, and returns its entry. With null, the forwarding set is not tried.
using CompileWith = std::function<SharedEntry(StandIns, v1::TargetResult&)>;

// Compiles a second time only if the first fails and another set may mend that. Returns the set
// whose result it leaves.
StandIns choose_stand_ins(v1::TargetResult& result, const CompileWith& compile);

bool used_forwarding(const v1::TargetResult& result);

}  // namespace kiln
