// What a compile wrote and printed: for the caller, and in a form that suits any caller's folders.
#pragma once

#include "client/guest/protocol.h"
#include "client/traced/trace.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::traced {

struct Result {
  // The status as waitpid gives it.
  int status = 0;
  Printed printed;
  // A file is missing if it was not written.
  std::optional<std::string> depfile;
  std::optional<std::string> output;
};

// `report` is the answer to a `run` order.
Result read_result(const protocol::Message& report, const fs::path& scratch);

// Throws std::runtime_error if the tool did not write what its command line says.
v1::CallerEntry entry_of(const Result& result, const Invocation& invocation);
// Throws std::runtime_error if the entry is not whole.
Result result_of(const v1::CallerEntry& entry, const Invocation& invocation);

// The `deliver` order.
protocol::Message delivery_of(const Result& result, const Invocation& invocation);

}  // namespace kiln::traced
