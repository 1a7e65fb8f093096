#include "client/traced/trace.h"

#include <cstring>
#include <set>

#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

// Other host compilers read the clock, or their variables, in ways that the tracer does not see.
bool is_understood(std::string_view program) {
  constexpr std::array kKnown = {"nvcc",   "cicc", "cudafe++", "ptxas",  "fatbinary",
                                 "nvlink", "cc1",  "cc1plus",  "ccache", "tileiras"};
  return has(kKnown, program) || is_shell(program) || is_gcc_driver(program) ||
         has(split(program, '-'), "as");
}

std::string why_from_argument(const std::string& argument) {
  if (argument.starts_with("-m") && contains(argument, "=native"))
    return argument + " depends on this machine";
  // These hold the output's own name, or random numbers.
  for (const char* flag : {"-flto", "-fprofile", "-ftest-coverage"}) {
    if (argument.starts_with(flag)) return "the host compiler is given " + argument;
  }
  return "";
}

std::string why_from_event(const Event& event, const Invocation& invocation,
                           const std::set<uint64_t>& started) {
  switch (event.kind) {
    case TraceRecord::kStarted:
      if (event.program == "__nvcc_device_query") return "-arch=native depends on this machine";
      return is_understood(event.program) ? "" : "it runs " + event.program + ", which is not GCC";
    case TraceRecord::kExecuted:
      if (event.stamp.type != S_IFREG || started.contains(event.stamp.inode)) return "";
      return event.text + " is a script or a static program, and cannot be traced";
    case TraceRecord::kOpened:
      if (has(std::array<uint64_t, 3>{0, S_IFREG, S_IFDIR}, event.stamp.type) &&
          !event.text.starts_with("/proc/") && !event.text.starts_with("/dev/fd/")) {
        return "";
      }
      return is_system_status(event.text) ? "" : event.text + " is not a regular file";
    case TraceRecord::kWritten: {
      std::error_code ignored;
      const bool is_extra = event.text != invocation.output && event.text != invocation.depfile &&
                            fs::is_regular_file(invocation.absolute(event.text), ignored);
      return is_extra ? "it also writes " + event.text : "";
    }
    case TraceRecord::kArgument:
      return event.program == "nvcc" ? "" : why_from_argument(event.text);
    case TraceRecord::kDriverOptions:
      for (const std::string_view option : split(event.text, '\'')) {
        if (std::string why = why_from_argument(std::string(option)); !why.empty()) return why;
      }
      return "";
    case TraceRecord::kVariable:
      // GCC reads it only when it expands one of them.
      if (event.text != "SOURCE_DATE_EPOCH" || !event.program.starts_with("cc1")) return "";
      return invocation.variable(event.text).empty() ? "it uses __DATE__ or __TIME__" : "";
    case TraceRecord::kFormattedTime: return "it uses __TIMESTAMP__";
    case TraceRecord::kLeftFolder: return event.program + " left the working directory";
    default: return "";
  }
}

}  // namespace

bool Trace::has_run(std::string_view program) const {
  return std::ranges::find(events, program, &Event::program) != events.end();
}

fs::path trace_file(const fs::path& scratch) { return scratch / "trace"; }

fs::path output_file(const fs::path& scratch) { return scratch / kOutputName; }

fs::path dependency_file(const fs::path& scratch) { return scratch / kDepfileName; }

Trace read_trace(const fs::path& scratch, Printed printed) {
  // The folder of `kiln run` lies between the two.
  const std::string write_failure =
      "a file could not be written under " + scratch.parent_path().parent_path().string();
  if (!fs::exists(trace_file(scratch))) throw std::runtime_error(write_failure);
  const std::string bytes = read_file(trace_file(scratch));
  Trace trace{.scratch = scratch, .printed = std::move(printed)};
  for (std::string_view rest = bytes; !rest.empty();) {
    TraceRecord record{};
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&record), sizeof record));
    if (record.text_size > rest.size()) throw std::runtime_error("its trace is cut short");
    const std::string_view text = rest.substr(0, record.text_size);
    rest.remove_prefix(text.size());
    if (record.kind == TraceRecord::kStarted) trace.programs[record.process] = base_name(text);
    if (record.kind == TraceRecord::kWriteFailed) throw std::runtime_error(write_failure);
    if (is_within(text, scratch.native())) continue;
    trace.events.push_back({record.kind, trace.programs[record.process], std::string(text),
                            record.stamp, record.checksum});
  }
  if (!trace.has_run("nvcc")) throw std::runtime_error("the tracer was not loaded");
  return trace;
}

std::string why_uncacheable(const Trace& trace, const Invocation& invocation) {
  std::set<uint64_t> started;
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kStarted) started.insert(event.stamp.inode);
  }
  for (const Event& event : trace.events) {
    if (std::string why = why_from_event(event, invocation, started); !why.empty()) return why;
  }
  return "";
}

bool missed_the_output(const Trace& trace, const Invocation& invocation) {
  return fs::exists(output_file(trace.scratch)) &&
         std::ranges::any_of(trace.events, [&](const Event& event) {
           return event.text == invocation.output && !is_understood(event.program);
         });
}

bool is_shell(std::string_view program) {
  return has(std::array{"sh", "dash", "bash", "busybox"}, program);
}

bool is_gcc_driver(std::string_view program) {
  // As in x86_64-linux-gnu-g++-12.
  return std::ranges::any_of(split(program, '-'), [](std::string_view part) {
    return has(std::array{"gcc", "g++", "c++", "cc"}, part);
  });
}

bool is_system_status(std::string_view path) {
  if (path.starts_with("/proc/"))
    return !contains(path, "/fd/") && !contains(path, "/cwd/") && !contains(path, "/root/");
  return path.starts_with("/sys/") ||
         has(std::array{"/dev/null", "/dev/tty", "/dev/urandom", "/dev/random"}, path);
}

}  // namespace kiln::nvcc
