// The closing report of `kiln run --as`, as text, JSON and Markdown.
#pragma once

#include "client/relay/event_log.h"
#include "client/relay/flags.h"
#include "client/run/emulate/gpus.h"

namespace kiln::emulating {

// Prints and writes the report. Returns the exit status for a program that has succeeded.
int report_run(const cli::Common& common, const cli::RunFlags& flags, const Gpus& gpus,
               const cli::EventLog& events, bool has_program_failed);

}  // namespace kiln::emulating
