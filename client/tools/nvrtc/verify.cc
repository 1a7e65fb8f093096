#include "client/tools/nvrtc/verify.h"

#include "client/relay/reference.h"
#include "client/tools/nvrtc/paths.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

// Changes every field of __DATE__ and __TIME__.
constexpr int kMuchLater = ((400 * 24 + 11) * 60 + 31) * 60 + 31;

// Builds the job for reference.cc: the program's own call, with the daemon's seed. Only generated
// folders keep the daemon's made-up names, so that any other made-up path which leaked into an
// output shows as a difference.
protocol::Message job_for(const NvrtcInstallation& nvrtc, NvrtcCall call,
                          const v1::Program& program, const v1::Explanation& explanation) {
  if (explanation.has_error()) throw std::runtime_error(explanation.error().message());
  protocol::Message job;
  job.add("library", nvrtc.library).add("builtins", nvrtc.builtins);
  for (const v1::Explanation::Folder& folder : explanation.folders()) {
    if (has(program.generated_folders(), folder.path()))
      job.add("seen_folder", folder.seen_as()).add("real_folder", folder.path());
  }
  if (call.name.empty()) call.name = explanation.program_name();
  std::vector<std::string> own;
  rewrite_paths(call, [&](const std::string& path, bool) { return own.emplace_back(path); });
  // The daemon's call has the same paths in the same order.
  call.name = explanation.program_name();
  call.options = {explanation.effective_options().begin(), explanation.effective_options().end()};
  size_t position = 0;
  rewrite_paths(call, [&](const std::string& path, bool is_folder) {
    const std::string& spelt = own.at(position++);
    return has(job.texts("seen_folder"), is_folder ? path : folder_of(path)) ? path : spelt;
  });
  wire::Writer encoded;
  write_call(encoded, call);
  return job.add("call", encoded.bytes());
}

// A served log has the real names of generated folders.
NvrtcOutput real_answer(const protocol::Message& job) {
  wire::Reader reply = run_reference("nvrtc", job);
  NvrtcOutput output = read_output(reply);
  const std::vector<std::string> seen = job.texts("seen_folder");
  for (size_t i = 0; i < seen.size(); ++i)
    output.log =
        replace_all(output.log, seen[i] + "/", absolute_in(job.texts("real_folder")[i], ""));
  return output;
}

// The real library would record the working directory and the files' times, which Kiln left out.
bool omits_places(const NvrtcCall& call, const v1::Program& program) {
  const auto records_places = [](const Option& option) {
    return option.is(OptionRole::kEmbedsPaths) || option.is(OptionRole::kLto);
  };
  return (program.keep_paths_relative() || !program.generated_folders().empty()) &&
         std::ranges::any_of(parse_options(call.options), records_places);
}

// NVRTC before 12.8 numbers the calls in its PTX across all the compiles of a process.
std::string without_call_numbers(std::string_view ptx) {
  std::string kept;
  for (const char c : ptx) {
    if (!is_digit(c) || !(kept.ends_with("// callseq ") || kept.ends_with("prototype_"))) kept += c;
  }
  return kept;
}

std::vector<std::string> differing_parts(const NvrtcOutput& a, const NvrtcOutput& b) {
  return unequal({{"result", a.result == b.result},
                  {"log", without_timings(a.log) == without_timings(b.log)},
                  {"cubin", a.cubin == b.cubin},
                  {"PTX", without_call_numbers(a.ptx) == without_call_numbers(b.ptx)},
                  {"LTO IR", a.lto_ir == b.lto_ir},
                  {"lowered names", a.lowered_names == b.lowered_names}});
}

}  // namespace

Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const v1::Program& program, const NvrtcOutput& served,
                             const std::string& served_id,
                             const std::function<v1::Explanation()>& explain) {
  if (omits_places(call, program))
    return {.why_not_compared =
                "Kiln left a temporary folder or --base-dir out of the output's paths"};
  try {
    const v1::Explanation explanation = explain();
    protocol::Message job = job_for(nvrtc, call, program, explanation);
    const NvrtcOutput real = real_answer(job);
    Comparison comparison{.differing = differing_parts(served, real),
                          .entry_id = served_id.empty() ? explanation.artifact_id() : served_id};
    if (comparison.differing.empty()) return comparison;

    // The control: in another process and at another time, does the real library repeat itself?
    job.add("seconds_ahead", kMuchLater);
    const std::vector<std::string> unstable = differing_parts(real, real_answer(job));
    const v1::Explanation now = explain();
    if (now.cached() ? now.artifact_id() != comparison.entry_id : !now.changed_files().empty())
      return {.why_not_compared = "a header changed during the comparison"};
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
