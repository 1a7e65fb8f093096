#include "client/traced/result.h"

#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

constexpr auto kMake = Folders::Quoting::kMake;

// The names of a result's outputs, which are stored.
constexpr const char* kBinary = "output";
// The depfile without its target.
constexpr const char* kPrerequisites = "prerequisites";
constexpr const char* kStdout = "stdout";
constexpr const char* kStderr = "stderr";

// In what a compile printed, this stands for the folder of the tools' temporary files.
constexpr std::string_view kTemporaryFolder = "\x03temporary\x03";

std::string temporary_folder_of(const Invocation& invocation) {
  for (const char* name : {"TMPDIR", "TMP", "TEMP"}) {
    if (std::string folder = invocation.variable(name); !folder.empty()) return folder;
  }
  return "/tmp";
}

// Returns the `writer` of a delivery: the program that the drop-in imitates when it replaces an old
// output file.
const char* writer_of(const Invocation& invocation) {
  if (is_clang(invocation.driver) && !invocation.is_executable) return "clang";
  return invocation.is_object ? "binutils" : "";
}

std::optional<std::string> read_if_there(const fs::path& path) {
  return fs::exists(path) ? std::optional(read_file(path)) : std::nullopt;
}

}  // namespace

Result read_result(const protocol::Message& report, const fs::path& scratch) {
  const auto status = static_cast<int>(report.number("status"));
  const auto printed = [&](const char* stream) {
    return replace_all(report.text(stream), scratch.native(), kTemporaryFolder);
  };
  return {status,
          {printed("stdout"), printed("stderr")},
          read_if_there(scratch / kDepfileName),
          status == 0 ? read_if_there(scratch / kOutputName) : std::nullopt};
}

v1::CallerEntry entry_of(const Result& result, const Invocation& invocation) {
  if (!result.output || result.output->empty())
    throw std::runtime_error("it did not write " + invocation.output);
  v1::CallerEntry entry;
  entry.set_name(valid_utf8(base_name(invocation.source)));
  const auto add = [&](const char* name, std::string bytes) {
    if (!bytes.empty()) (*entry.mutable_outputs())[name] = std::move(bytes);
  };
  add(kBinary, *result.output);
  add(kStdout, invocation.folders.portable_text(result.printed.out));
  add(kStderr, invocation.folders.portable_text(result.printed.errors));
  if (invocation.depfile.empty()) return entry;
  if (!result.depfile) throw std::runtime_error("it did not write " + invocation.depfile);
  std::string_view rule = *result.depfile;
  if (!consume(rule, invocation.depfile_target) || !trim(rule).starts_with(':'))
    throw std::runtime_error("its depfile's target is not the one on its command line");
  add(kPrerequisites, invocation.folders.portable_text(rule, kMake));
  return entry;
}

Result result_of(const v1::CallerEntry& entry, const Invocation& invocation) {
  const auto output = [&](const char* name) -> std::string_view {
    const auto found = entry.outputs().find(name);
    return found == entry.outputs().end() ? std::string_view() : found->second;
  };
  const bool has_depfile = !invocation.depfile.empty();
  if (output(kBinary).empty() || (has_depfile && output(kPrerequisites).empty()))
    throw std::runtime_error("its entry lacks a file");
  Result result;
  result.printed = {invocation.folders.expand(output(kStdout)),
                    invocation.folders.expand(output(kStderr))};
  result.output = output(kBinary);
  if (has_depfile) {
    result.depfile =
        invocation.depfile_target + invocation.folders.expand(output(kPrerequisites), kMake);
  }
  return result;
}

protocol::Message delivery_of(const Result& result, const Invocation& invocation) {
  protocol::Message message;
  message.add("order", "deliver").add("status", result.status);
  const std::string temporary = temporary_folder_of(invocation);
  message.add("stdout", replace_all(result.printed.out, kTemporaryFolder, temporary));
  message.add("stderr", replace_all(result.printed.errors, kTemporaryFolder, temporary));
  // The output comes last, so that a build which is killed in between makes both again.
  if (result.depfile) {
    message.add("path", invocation.depfile).add("writer", "").add("is_executable", 0);
    message.add("content", with_given_paths(*result.depfile, invocation));
  }
  if (result.output) {
    message.add("path", invocation.output).add("writer", writer_of(invocation));
    message.add("is_executable", invocation.is_executable ? 1 : 0).add("content", *result.output);
  }
  return message;
}

}  // namespace kiln::traced
