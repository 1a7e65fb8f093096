#include "client/tools/nvrtc/verify.h"

#include "client/tools/nvrtc/reference_protocol.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

// Changes every field of __DATE__ and __TIME__.
constexpr uint64_t kMuchLater = ((400 * 24 + 11) * 60 + 31) * 60 + 31;

ReferenceJob job_for(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                     const v1::Explanation& explanation) {
  if (explanation.has_error()) throw std::runtime_error(explanation.error().message());
  ReferenceJob job{.library = nvrtc.library, .builtins = nvrtc.builtins, .call = call};
  job.call.name = explanation.program_name();
  job.call.options.assign(explanation.effective_options().begin(),
                          explanation.effective_options().end());
  for (const v1::Explanation::Folder& folder : explanation.folders()) {
    job.seen_folders.push_back(folder.seen_as());
    job.real_folders.push_back(folder.path());
  }
  return job;
}

// The source's folder, and those that the options name, in order.
std::vector<std::string> folders_in(const NvrtcCall& call) {
  std::vector<std::string> folders = {std::string(folder_of(call.name))};
  for (const Option& option : parse_options(call.options)) {
    if (option.is(OptionRole::kIncludePath)) folders.push_back(option.value);
    if (option.is(OptionRole::kPreInclude)) folders.emplace_back(folder_of(option.value));
  }
  return folders;
}

// A served log spells folders as the program did.
NvrtcOutput real_answer(const ReferenceJob& job, const NvrtcCall& call) {
  wire::Reader reply =
      run_reference("kiln-reference", [&](wire::Writer& request) { job.write(request); });
  NvrtcOutput output = read_output(reply);
  const std::vector<std::string> seen = folders_in(job.call);
  const std::vector<std::string> given = folders_in(call);
  for (size_t i = 0; i < std::min(seen.size(), given.size()); ++i) {
    if (seen[i] != given[i])
      output.log = replace_all(output.log, seen[i] + "/", absolute_in(given[i], ""));
  }
  return output;
}

std::vector<std::string> differing_parts(const NvrtcOutput& a, const NvrtcOutput& b) {
  const std::pair<const char*, bool> parts[] = {
      {"result", a.result == b.result}, {"log", without_timings(a.log) == without_timings(b.log)},
      {"cubin", a.cubin == b.cubin},    {"PTX", a.ptx == b.ptx},
      {"LTO IR", a.lto_ir == b.lto_ir}, {"lowered names", a.lowered_names == b.lowered_names}};
  std::vector<std::string> differing;
  for (const auto& [name, equal] : parts) {
    if (!equal) differing.emplace_back(name);
  }
  return differing;
}

}  // namespace

Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const NvrtcOutput& served, const std::string& served_id,
                             const std::function<v1::Explanation()>& explain) {
  try {
    const v1::Explanation explanation = explain();
    ReferenceJob job = job_for(nvrtc, call, explanation);
    const NvrtcOutput real = real_answer(job, call);
    Comparison comparison{.differing = differing_parts(served, real),
                          .artifact_id = served_id.empty() ? explanation.artifact_id() : served_id};
    if (comparison.differing.empty()) return comparison;

    // The control: in another process and at another time, does the real library repeat itself?
    job.seconds_ahead = kMuchLater;
    const std::vector<std::string> unstable = differing_parts(real, real_answer(job, call));
    const v1::Explanation now = explain();
    if (now.cached() ? now.artifact_id() != comparison.artifact_id : !now.changed_files().empty())
      return {.why_not_compared = "a header changed meanwhile"};
    if (std::erase_if(comparison.differing,
                      [&](const auto& part) { return has(unstable, part); })) {
      comparison.why_not_compared = fmt::format(
          "the real library does not repeat its own {}, as with __TIME__, or with internal names "
          "and no seed",
          join(unstable, ", "));
    }
    return comparison;
  } catch (const std::runtime_error& problem) {
    return {.why_not_compared = problem.what()};
  }
}

}  // namespace kiln::cli
