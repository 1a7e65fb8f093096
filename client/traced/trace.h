// What the tracer saw of one run of a process tool.
#pragma once

#include "client/traced/invocation.h"
#include "client/traced/programs.h"
#include "client/traced/tracer.h"

namespace kiln::traced {

// clang is made to run its front end as a process of its own, as GCC does, so that the trace has
// that process's final options, and tells headers from the driver's own files.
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
  // The output, if it was written, and the intermediate files that it may hold compressed.
  std::vector<fs::path> binaries(const ProcessTool& tool) const;

  std::vector<Event> events;
  // The folder that holds the trace, the outputs and the tool's intermediate files.
  fs::path scratch;
  // The file name of each process's last program, by process id.
  std::map<int32_t, std::string> programs;
  Printed printed;
};

// Reads the tracer's records, and leaves out those that concern the scratch folder. Throws
// std::runtime_error if the trace, or any file that a tool wrote, is not whole.
Trace parse_trace(std::string_view records, const fs::path& scratch);
Trace read_trace(const fs::path& scratch);

// Whether the compile would have done something else without the tracer.
bool was_disturbed(const Trace& trace, const Invocation& invocation);

// Why the same inputs might not give the same outputs again, or why some inputs or outputs are
// unknown. Empty if the run can be cached.
std::string why_uncacheable(const Trace& trace, const Invocation& invocation);

// Whether the path is one of the kernel's files that describe the machine and reach no output.
bool is_system_status(std::string_view path);

}  // namespace kiln::traced
