// What the tracer saw of one run of nvcc.
#pragma once

#include <vector>

#include "client/tools/nvcc/command.h"
#include "client/traced/tracer.h"
#include "common/base/files.h"

namespace kiln::nvcc {

struct Event {
  TraceRecord::Kind kind;
  // The file name of the program that caused it.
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
  bool has_run(std::string_view program) const;

  std::vector<Event> events;
  // Holds the trace and nvcc's intermediate files.
  fs::path scratch;
  // The file name of each process's last program, by process id.
  std::map<int32_t, std::string> programs;
  Printed printed;
};

fs::path trace_file(const fs::path& scratch);
fs::path output_file(const fs::path& scratch);
fs::path dependency_file(const fs::path& scratch);

// Leaves out what concerns the scratch folder. Throws std::runtime_error if the trace, or any file
// that a tool wrote, is not whole.
Trace read_trace(const fs::path& scratch, Printed printed);

// Whether a program that the tracer does not know looked for the output where it was not written.
bool missed_the_output(const Trace& trace, const Invocation& invocation);

// Why the same inputs might not give the same outputs again, or why some of either are unknown.
// Empty if the run can be cached.
std::string why_uncacheable(const Trace& trace, const Invocation& invocation);

bool is_shell(std::string_view program);
bool is_gcc_driver(std::string_view program);

// The kernel's own files, which tell of the machine and do not reach the output.
bool is_system_status(std::string_view path);

}  // namespace kiln::nvcc
