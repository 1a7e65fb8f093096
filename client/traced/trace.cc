#include "client/traced/trace.h"

#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

// Other host compilers read the clock, or their variables, in ways that the tracer does not see.
bool is_understood(std::string_view program, const Invocation& invocation) {
  const Words& helpers = invocation.tool->helpers;
  return program == invocation.driver ||
         std::ranges::find(helpers, program, base_name) != helpers.end() ||
         has(std::array{"cc1", "cc1plus", "ccache"}, program) || is_shell(program) ||
         is_gcc_driver(program) || has(split(program, '-'), "as");
}

std::runtime_error write_failure(const fs::path& scratch) {
  // The folder of `kiln run` lies between the scratch folder and the user's temporary folder.
  return std::runtime_error("a file could not be written under " +
                            scratch.parent_path().parent_path().string());
}

std::string why_from_argument(const std::string& argument, const Invocation& invocation) {
  if (argument == "-gsplit-dwarf" && invocation.is_object)
    return "-gsplit-dwarf makes it also write a .dwo file";
  if (argument.starts_with("-m") && contains(argument, "=native"))
    return argument + " depends on this machine";
  // With these flags, an object holds its own name or random numbers.
  for (const char* flag : {"-flto", "-fprofile", "-ftest-coverage"}) {
    if (argument.starts_with(flag)) return "the host compiler is given " + argument;
  }
  return "";
}

std::string why_from_event(const Event& event, const Trace& trace, const Invocation& invocation,
                           const std::set<uint64_t>& started) {
  switch (event.kind) {
    case TraceRecord::kStarted:
      if (is_understood(event.program, invocation)) return "";
      return fmt::format(
          "it runs {}, and Kiln knows all the inputs only of {}'s programs, GCC and as",
          event.program, invocation.driver);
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
      if (!is_extra) return "";
      if (trace.has_output()) return "it also writes " + event.text;
      return fmt::format("it writes {}, and does not write {}", event.text, invocation.output);
    }
    case TraceRecord::kArgument:
      return event.program == invocation.driver ? "" : why_from_argument(event.text, invocation);
    case TraceRecord::kDriverOptions:
      for (const std::string_view option : split(event.text, '\'')) {
        if (std::string why = why_from_argument(std::string(option), invocation); !why.empty())
          return why;
      }
      return "";
    case TraceRecord::kVariable:
      // GCC reads this variable only when it expands __DATE__ or __TIME__.
      if (event.text != "SOURCE_DATE_EPOCH" || !event.is_from_preprocessor()) return "";
      return invocation.variable(event.text).empty() ? "it uses __DATE__ or __TIME__" : "";
    case TraceRecord::kFormattedTime: return "it uses __TIMESTAMP__";
    case TraceRecord::kLeftFolder: return event.program + " left the working directory";
    default: return "";
  }
}

}  // namespace

std::vector<fs::path> Trace::intermediate_files(const Words& suffixes) const {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator(scratch)) {
    if (has(suffixes, file.extension().native())) files.push_back(file);
  }
  return files;
}

std::vector<fs::path> Trace::binaries(const ProcessTool& tool) const {
  std::vector<fs::path> files = intermediate_files(tool.packed_suffixes);
  if (has_output()) files.push_back(scratch / kOutputName);
  return files;
}

Trace parse_trace(std::string_view records, const fs::path& scratch) {
  if (records.empty()) throw std::runtime_error("the tracer was not loaded");
  Trace trace{.scratch = scratch};
  while (!records.empty()) {
    TraceRecord record{};
    const size_t copied = records.copy(reinterpret_cast<char*>(&record), sizeof record);
    const std::string_view text = records.substr(copied, record.text_size);
    if (copied < sizeof record || text.size() < record.text_size)
      throw std::runtime_error("its trace is cut short");
    records.remove_prefix(copied + text.size());
    if (record.kind == TraceRecord::kStarted) trace.programs[record.process] = base_name(text);
    if (record.kind == TraceRecord::kWriteFailed) throw write_failure(scratch);
    if (is_within(text, scratch.native())) continue;
    trace.events.push_back({record.kind, trace.programs[record.process], std::string(text),
                            record.stamp, record.checksum});
  }
  return trace;
}

Trace read_trace(const fs::path& scratch) {
  if (!fs::exists(scratch / kTraceName)) throw write_failure(scratch);
  return parse_trace(read_file(scratch / kTraceName), scratch);
}

std::string why_uncacheable(const Trace& trace, const Invocation& invocation) {
  if (trace.events.empty() || trace.events[0].program != invocation.driver)
    return "the tracer was not loaded";
  std::set<uint64_t> started;
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kStarted) started.insert(event.stamp.inode);
  }
  for (const Event& event : trace.events) {
    if (std::string why = why_from_event(event, trace, invocation, started); !why.empty())
      return why;
  }
  return "";
}

bool missed_the_output(const Trace& trace, const Invocation& invocation) {
  return trace.has_output() && std::ranges::any_of(trace.events, [&](const Event& event) {
           return event.text == invocation.output && !is_understood(event.program, invocation);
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

}  // namespace kiln::traced
