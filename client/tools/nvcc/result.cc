#include "client/tools/nvcc/result.h"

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

std::string read_written(const Trace& trace, const std::string& path,
                         const Invocation& invocation) {
  const bool was_written = std::ranges::any_of(trace.events, [&](const Event& event) {
    return event.kind == TraceRecord::kWritten && event.text == path;
  });
  std::string bytes = was_written ? read_file(invocation.absolute(path)) : "";
  if (bytes.empty()) throw std::runtime_error("it did not write " + path);
  return bytes;
}

}  // namespace

v1::CallerEntry read_result(const Trace& trace, const Printed& printed,
                            const Invocation& invocation) {
  // The steps come with the values of variables, which must not be stored.
  if (contains(printed.errors, "#$ _HERE_=")) throw std::runtime_error("-v asks to see its steps");
  v1::CallerEntry result;
  result.set_name(valid_utf8(base_name(invocation.source)));
  const auto add = [&](const char* name, std::string bytes) {
    if (!bytes.empty()) (*result.mutable_outputs())[name] = std::move(bytes);
  };
  add(kBinary, read_written(trace, invocation.output, invocation));
  add(kStdout, invocation.folders.portable_text(printed.out, kNone));
  add(kStderr, invocation.folders.portable_text(printed.errors, kNone));
  if (invocation.depfile.empty()) return result;
  const std::string depfile = read_written(trace, invocation.depfile, invocation);
  std::string_view rule = depfile;
  if (!consume(rule, invocation.depfile_target) || !rule.starts_with(" :"))
    throw std::runtime_error("its depfile's target is not the one on its command line");
  add(kPrerequisites, invocation.folders.portable_text(rule, kMake));
  return result;
}

void write_hit(const v1::CallerEntry& result, const Invocation& invocation, wire::Writer& reply) {
  const auto output = [&](const char* name) -> std::string_view {
    const auto found = result.outputs().find(name);
    return found == result.outputs().end() ? std::string_view() : found->second;
  };
  const bool has_depfile = !invocation.depfile.empty();
  if (output(kBinary).empty() || (has_depfile && output(kPrerequisites).empty()))
    throw std::runtime_error("its entry lacks a file");
  reply.text(invocation.folders.expand(output(kStdout)));
  reply.text(invocation.folders.expand(output(kStderr)));
  reply.number(has_depfile ? 2 : 1).text(invocation.output).text(output(kBinary));
  if (!has_depfile) return;
  reply.text(invocation.depfile);
  reply.text(invocation.depfile_target + invocation.folders.expand(output(kPrerequisites), kMake));
}

}  // namespace kiln::nvcc
