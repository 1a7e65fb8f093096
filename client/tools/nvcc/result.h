// What a compile wrote and printed, in a form that suits any caller's folders.
#pragma once

#include "client/tools/nvcc/trace.h"
#include "common/ipc/wire.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::nvcc {

struct Printed {
  std::string out;
  std::string errors;
};

// Throws std::runtime_error if nvcc did not write what its command line says.
v1::CallerEntry read_result(const Trace& trace, const Printed& printed,
                            const Invocation& invocation);

// Adds what follows kHit.
void write_hit(const v1::CallerEntry& result, const Invocation& invocation, wire::Writer& reply);

}  // namespace kiln::nvcc
