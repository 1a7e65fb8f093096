// A Trace holds the events that the tracer recorded during one run of a process tool.
#pragma once

#include "client/traced/invocation.h"
#include "client/traced/programs.h"
#include "client/traced/tracer.h"

namespace kiln::traced {

// These make clang run its front end as a separate process, as GCC does. The trace then has the
// front end's final options, and can tell headers from the files that the driver reads.
constexpr const char* kClangOptionsVariable = "CCC_OVERRIDE_OPTIONS";
constexpr const char* kSeparateFrontEndFlag = "-fno-integrated-cc1";

struct Event {
  bool is_from_preprocessor() const { return is_front_end(program); }
  bool reads_file() const { return kind == TraceRecord::kOpened && stamp.type == S_IFREG; }
  bool is_script() const { return reads_file() && is_shell(program); }

  TraceRecord::Kind kind;
  // The file name of the program that caused the event.
  std::string program;
  std::string text;
  FileStamp stamp;
  uint64_t checksum = 0;
};

struct Printed {
  std::string out;
  std::string errors;
};

struct Trace {
  bool has_output() const { return fs::exists(scratch / kOutputName); }
  std::vector<fs::path> intermediate_files(const Words& suffixes) const;
  // Returns the paths of the output, if it was written, and of the intermediate files that the
  // output may contain in compressed form.
  std::vector<fs::path> binaries(const ProcessTool& tool) const;

  std::vector<Event> events;
  // The folder that holds the trace, the outputs and the tool's intermediate files.
  fs::path scratch;
  // Maps each process id to the file name of the last program that the process ran.
  std::map<int32_t, std::string> programs;
  Printed printed;
};

// Parses the tracer's records, and leaves out the records that concern the scratch folder. Throws
// std::runtime_error if the trace, or any file that a tool wrote, is incomplete.
Trace parse_trace(std::string_view records, const fs::path& scratch);
Trace read_trace(const fs::path& scratch);

// Returns whether tracing changed what the compile did.
bool was_disturbed(const Trace& trace, const Invocation& invocation);

// Returns why the run cannot be cached, or "" if it can. Either the same inputs might give other
// outputs next time, or some inputs or outputs are unknown.
std::string why_uncacheable(const Trace& trace, const Invocation& invocation);

// Returns whether the path is one of Linux's own files that describe the machine and affect no
// output, such as those under /sys.
bool is_system_status(std::string_view path);

}  // namespace kiln::traced
