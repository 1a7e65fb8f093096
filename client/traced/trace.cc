#include "client/traced/trace.h"

#include "client/traced/search.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

// Other host compilers read the clock, or their variables, in ways that the tracer does not see.
bool is_understood(std::string_view program, const Invocation& invocation) {
  const Words& helpers = invocation.tool->helpers;
  return program == invocation.driver ||
         std::ranges::find(helpers, program, base_name) != helpers.end() || is_front_end(program) ||
         is_compiler_driver(program) || is_assembler(program) || is_linker(program) ||
         is_shell(program) ||
         has(std::array{"collect2", "ccache", "env", "dirname", "basename"}, program);
}

std::runtime_error write_failure(const fs::path& scratch) {
  // The folder of `kiln run` lies between the scratch folder and the user's temporary folder.
  return std::runtime_error("a file could not be written under " +
                            scratch.parent_path().parent_path().string());
}

std::string why_from_argument(const std::string& argument, const Invocation& invocation) {
  if ((argument == "-gsplit-dwarf" || argument == "-split-dwarf-file") && invocation.is_object)
    return "-gsplit-dwarf makes it also write a .dwo file";
  if (argument == "--build-id=uuid") return "--build-id=uuid is random";
  if (argument == "-emit-pch") return "clang's precompiled header holds the times of files";
  // With these flags, an object holds its own name or random numbers.
  for (const char* flag : {"-flto", "-fprofile", "-ftest-coverage"}) {
    if (argument.starts_with(flag)) return "the host compiler is given " + argument;
  }
  return "";
}

bool is_argument(std::string_view word, const Trace& trace) {
  return std::ranges::any_of(trace.events, [&](const Event& event) {
    return event.kind == TraceRecord::kArgument && event.text == word;
  });
}

std::string why_from_event(const Event& event, const Trace& trace, const Invocation& invocation,
                           const std::set<uint64_t>& started) {
  switch (event.kind) {
    case TraceRecord::kStarted:
      if (is_understood(event.program, invocation)) return "";
      return fmt::format(
          "it runs {}, and Kiln knows all the inputs only of {}'s programs, GCC, clang and "
          "binutils",
          event.program, invocation.driver);
    case TraceRecord::kExecuted:
      if (event.stamp.type != S_IFREG || started.contains(event.stamp.inode)) return "";
      return event.text + " is neither a shell script nor a dynamic program, and cannot be traced";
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
        if (option.starts_with("-m") && option.ends_with("=native") && !is_argument(option, trace))
          return fmt::format(
              "{} comes from a file that the host compiler reads; put it on the command line",
              option);
      }
      return "";
    case TraceRecord::kVariable:
      return event.text == kClangOptionsVariable && invocation.variables.contains(event.text)
                 ? event.text + " is set"
                 : "";
    case TraceRecord::kLocalTime:
      return event.is_from_preprocessor() ? "it uses __DATE__, __TIME__ or __TIMESTAMP__" : "";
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
    if (record.kind == TraceRecord::kArgument && text.starts_with("-cc1") &&
        is_clang(trace.programs[record.process]))
      trace.programs[record.process] = text.substr(1);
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
  if (std::ranges::count(trace.events, invocation.driver, &Event::program) == 0)
    return "the tracer was not loaded";
  std::set<uint64_t> started;
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kStarted || event.is_script()) started.insert(event.stamp.inode);
  }
  for (const Event& event : trace.events) {
    if (std::string why = why_from_event(event, trace, invocation, started); !why.empty())
      return why;
  }
  return "";
}

bool was_disturbed(const Trace& trace, const Invocation& invocation) {
  // An old clang refuses the flag that was added, and any clang may record its flags.
  if (holds(trace.printed.errors, kSeparateFrontEndFlag)) return true;
  if (!trace.has_output()) return false;
  // A program that the tracer does not know has looked for the output where it was not written.
  const auto misses_output = [&](const Event& event) {
    return event.text == invocation.output &&
           (is_shell(event.program) ? event.kind != TraceRecord::kArgument
                                    : !is_understood(event.program, invocation));
  };
  return std::ranges::any_of(trace.events, misses_output) ||
         holds(MappedFile(trace.scratch / kOutputName).bytes(), kSeparateFrontEndFlag);
}

bool is_system_status(std::string_view path) {
  if (path.starts_with("/proc/"))
    return !contains(path, "/fd/") && !contains(path, "/cwd/") && !contains(path, "/root/");
  return path.starts_with("/sys/") ||
         has(std::array{"/dev/null", "/dev/tty", "/dev/urandom", "/dev/random"}, path);
}

}  // namespace kiln::traced
