#include "client/traced/result.h"

#include "client/traced/base_dir.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

using enum Folders::Quoting;

// The names of a result's outputs, which are stored.
constexpr const char* kBinary = "output";
// Without its target.
constexpr const char* kPrerequisites = "prerequisites";
constexpr const char* kStdout = "stdout";
constexpr const char* kStderr = "stderr";

std::optional<std::string> read_if_there(const fs::path& path) {
  return fs::exists(path) ? std::optional(read_file(path)) : std::nullopt;
}

const std::string& require_written(const std::optional<std::string>& bytes,
                                   const std::string& path) {
  if (!bytes || bytes->empty()) throw std::runtime_error("it did not write " + path);
  return *bytes;
}

}  // namespace

Result read_result(int status, const Trace& trace) {
  return {status, trace.printed, read_if_there(dependency_file(trace.scratch)),
          status == 0 ? read_if_there(output_file(trace.scratch)) : std::nullopt};
}

v1::CallerEntry entry_of(const Result& result, const Invocation& invocation) {
  // The steps come with the values of variables, which must not be stored.
  if (contains(result.printed.errors, "#$ _HERE_="))
    throw std::runtime_error("-v asks to see its steps");
  v1::CallerEntry entry;
  entry.set_name(valid_utf8(base_name(invocation.source)));
  const auto add = [&](const char* name, std::string bytes) {
    if (!bytes.empty()) (*entry.mutable_outputs())[name] = std::move(bytes);
  };
  add(kBinary, require_written(result.output, invocation.output));
  add(kStdout, invocation.folders.portable_text(result.printed.out, kNone));
  add(kStderr, invocation.folders.portable_text(result.printed.errors, kNone));
  if (invocation.depfile.empty()) return entry;
  std::string_view rule = require_written(result.depfile, invocation.depfile);
  if (!consume(rule, invocation.depfile_target) || !rule.starts_with(" :"))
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
  message.add("stdout", result.printed.out).add("stderr", result.printed.errors);
  const auto add_file = [&](const std::string& path, std::string content, bool is_object) {
    message.add("path", path)
        .add("content", std::move(content))
        .add("is_object", is_object ? 1 : 0);
  };
  // The output comes last, so that a build which is killed in between makes both again.
  if (result.depfile)
    add_file(invocation.depfile, with_given_paths(*result.depfile, invocation), false);
  if (result.output) add_file(invocation.output, *result.output, invocation.is_object);
  return message;
}

}  // namespace kiln::nvcc
