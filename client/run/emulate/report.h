// The closing report of `kiln run --as`, as text, JSON and Markdown.
#pragma once

#include "client/relay/event_log.h"
#include "client/relay/flags.h"
#include "client/run/emulate/gpus.h"

namespace kiln::emulating {

// Prints the report, and writes it to the file of --markdown. Returns the exit status that `kiln
// run` should have if the program succeeded.
int report_run(const cli::Common& common, const cli::RunFlags& flags, const Gpus& gpus,
               const cli::EventLog& events, bool has_program_failed);

}  // namespace kiln::emulating
