// A Result holds the files that a compile wrote and the text that it printed. These functions
// convert it to a delivery for the caller, and to and from an entry that suits any caller's
// folders.
#pragma once

#include "client/guest/protocol.h"
#include "client/traced/trace.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::traced {

struct Result {
  // The status as waitpid gives it.
  int status = 0;
  Printed printed;
  // Each of these is nullopt if the file was not written.
  std::optional<std::string> depfile;
  std::optional<std::string> output;
};

// Reads the result of a traced run. `report` is the drop-in's answer to a `run` order.
Result read_result(const protocol::Message& report, const fs::path& scratch);

// Returns the entry to store. Throws std::runtime_error if the tool did not write the files that
// its command line names.
v1::CallerEntry entry_of(const Result& result, const Invocation& invocation);
// Returns a stored result with this caller's folders filled in. Throws std::runtime_error if the
// entry lacks a file.
Result result_of(const v1::CallerEntry& entry, const Invocation& invocation);

// Returns the `deliver` order for the result. See drop_in.h.
protocol::Message delivery_of(const Result& result, const Invocation& invocation);

}  // namespace kiln::traced
