#include "server/tools/nvrtc/step.h"

#include <absl/cleanup/cleanup.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/config/short_id.h"
#include "common/launch/parameters.h"
#include "server/step/entry_id.h"
#include "server/support/log.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/cause.h"
#include "server/tools/nvrtc/description.h"
#include "server/tools/nvrtc/failure.h"
#include "server/tools/nvrtc/host_options.h"
#include "server/tools/nvrtc/prefetch.h"

namespace kiln {
namespace {

constexpr const char* kUsesClock = "it uses __DATE__ or __TIME__";
// A compile that reads this much of headers is worth a PCH at first sight.
constexpr uint64_t kHeavyHeaderBytes = 512 * kKiB;
// Libraries of many small headers take far longer than their bytes suggest.
constexpr uint64_t kBytesAddedPerHeader = 32 * kKiB;

// The log is left out, since it may hold timings.
bool same_code(const NvrtcOutput& a, const NvrtcOutput& b) {
  return a.result == b.result && a.cubin == b.cubin && a.ptx == b.ptx && a.lto_ir == b.lto_ir &&
         a.lowered_names == b.lowered_names;
}

std::string why_not_cached(NvrtcWorkers& workers, NvrtcJob job, const NvrtcOutput& output) {
  if (!has(std::array{kNvrtcSuccess, kNvrtcCompilationError, kNvrtcInvalidOption}, output.result))
    return fmt::format("NVRTC's result, {}, is not about the source", output.result);
  VolatileMacros volatile_macros = volatile_macros_in(job.call);
  volatile_macros.merge(job.volatile_macros);
  if (volatile_macros.whole_clock()) return kUsesClock;
  // The pieces are most likely names of their own, such as a constant TIME.
  job.other_clock = true;
  if (volatile_macros.clock() && !same_code(output, workers.run(job)))
    return "its output changes with the date or the time";
  return job.recorder.consistent() ? "" : "a header changed during the compile";
}

std::vector<v1::Diagnostic> diagnostics_for(const Plan& plan, const std::string& log) {
  // Such a name would pass for the start of another diagnostic, so it is left out of the parse.
  const std::string& name = plan.call.name;
  const bool misleads = contains(name, "\n") || contains(name, "): ");
  constexpr std::string_view kStandIn = "<the program>";
  std::vector<v1::Diagnostic> diagnostics =
      parse_log(misleads ? replace_all(log, name, kStandIn) : log);
  for (v1::Diagnostic& diagnostic : diagnostics) {
    if (misleads && diagnostic.file() == kStandIn) diagnostic.set_file(name);
    if (!diagnostic.file().empty())
      diagnostic.set_file(valid_utf8(plan.shown_file(diagnostic.file())));
    diagnostic.set_message(valid_utf8(plan.paths.shown(diagnostic.message())));
    diagnostic.set_context(valid_utf8(plan.paths.shown(diagnostic.context())));
  }
  put_cause_first(diagnostics);
  return diagnostics;
}

}  // namespace

struct NvrtcStep::Compiled {
  NvrtcOutput output;
  Manifest manifest;
  double seconds = 0;
  // False if a file changed under the compile.
  bool consistent = true;
  bool used_pch = false;
  std::string host_macros;
  Reasons reasons;
};

NvrtcStep::NvrtcStep(NvrtcTool& tool, Toolchain& toolchain, Plan plan, KnownFiles& caller_files)
    : Step(tool),
      nvrtc_(tool),
      toolchain_(toolchain),
      caller_files_(caller_files),
      plan_(std::move(plan)),
      files_(plan_, caller_files, toolchain.headers, tool.contents_) {
  files_.prove_headers_with([this](const std::string& path) {
    if (!proof_reader_) proof_reader_.emplace(plan_.call, files_);
    proof_reader_->open(path, nvrtc_.limits_.header_bytes);
  });
}

Outcome NvrtcStep::run(const Waiters& waiters) {
  bool needs_own_paths = is_likely_to_show_paths(plan_);
  Compiled compiled;
  if (!needs_own_paths) {
    compiled = compile(plan_, files_, waiters);
    needs_own_paths =
        files_.paths_matter(compiled.manifest, compiled.output.cubin, compiled.output.ptx);
  }
  if (needs_own_paths) compiled = compile_with_own_paths(waiters);
  report(compiled);
  return outcome_of(std::move(compiled));
}

NvrtcStep::Compiled NvrtcStep::compile_with_own_paths(const Waiters& waiters) {
  const Plan own = with_own_paths(plan_);
  FileView files(layout_of(own), caller_files_, toolchain_.headers, nvrtc_.contents_);
  const absl::Cleanup noting = [&] { files_.include_reach_of(files); };
  Compiled compiled = compile(own, files, waiters);
  compiled.manifest = tied_to_paths(plan_, own, std::move(compiled.manifest));
  return compiled;
}

NvrtcStep::Compiled NvrtcStep::compile(const Plan& plan, FileView& files, const Waiters& waiters) {
  const PchCache::Attempt attempt = nvrtc_.pchs_.begin(plan, toolchain_.workers, files, waiters);
  Compiled compiled{.reasons = {.no_pch = attempt.no_pch_reason}};
  if (attempt.pch) {
    try {
      compiled = compile_once(plan, files, waiters, attempt, true);
    } catch (const Refusal& refusal) {
      // A PCH must not be the cause of a refusal, but a time-out is too dear to repeat.
      if (refusal.error().code() == v1::COMPILE_TIMED_OUT) throw;
      compiled.reasons.no_pch =
          "the compile with the PCH was refused: " + refusal.error().message();
    }
    nvrtc_.pchs_.report_use(attempt, compiled.used_pch, compiled.seconds);
  }
  if (!compiled.used_pch) {
    std::string no_pch = std::move(compiled.reasons.no_pch);
    compiled = compile_once(plan, files, waiters, attempt, false);
    compiled.reasons.no_pch = std::move(no_pch);
  } else if (attempt.prefixes[attempt.chosen].end == 0 && contains(plan.call.source, "#include")) {
    compiled.reasons.no_pch = "only NVRTC's own header is precompiled: " + attempt.no_pch_reason;
  }

  if (compiled.output.result == kNvrtcSuccess)
    nvrtc_.pchs_.finish(attempt, plan, compiled.manifest, compiled.seconds, compiled.used_pch);
  return compiled;
}

NvrtcStep::Compiled NvrtcStep::compile_once(const Plan& plan, FileView& files,
                                            const Waiters& waiters,
                                            const PchCache::Attempt& attempt, bool with_pch) {
  const Clock::time_point start = Clock::now();
  HeaderPrefetch prefetch(plan.call, files);
  const auto reads = std::make_shared<LiveReads>();
  const absl::Cleanup closing = [&] { reads->close(); };
  uint64_t bytes_read = 0;
  const auto open = [&](const std::string& path, uint64_t largest) {
    OpenFile file = prefetch.open(path, largest);
    reads->add(path, file);
    if (file.content && bytes_read < kHeavyHeaderBytes &&
        (bytes_read += file.facts.size + kBytesAddedPerHeader) >= kHeavyHeaderBytes)
      nvrtc_.pchs_.build_beside(attempt, plan, reads);
    return file;
  };
  LookUpRecorder recorder(open, nvrtc_.limits_);
  VolatileMacros volatile_macros;
  NvrtcCall rewritten;
  Fd pch_file;
  if (with_pch) {
    const Pch& pch = *attempt.pch;
    recorder.inherit(pch.manifest, files.facts(pch.manifest));
    volatile_macros = pch.volatile_macros;
    rewritten = call_with_pch(plan.call, attempt.prefixes[attempt.chosen], pch.moved);
    pch_file = pch.open();
  }
  const NvrtcJob job{with_pch ? rewritten : plan.call,
                     recorder,
                     volatile_macros,
                     waiters,
                     plan.strict,
                     pch_file.get()};
  Compiled compiled{.output = toolchain_.workers.run(job)};
  compiled.seconds = seconds_since(start);
  if (with_pch) {
    std::string& why_not = compiled.reasons.no_pch;
    why_not = recorder.met_inherited_alias()
                  ? "it reaches a precompiled file again by another path"
                  : why_not_as_plain(compiled.output, plan.call, attempt.prefixes[attempt.chosen]);
    if (why_not.empty() && !attempt.pch->warnings.insert_into(compiled.output.log))
      why_not = "its log has no place for the warnings of its includes";
    compiled.used_pch = compiled.reasons.no_pch.empty();
    if (!compiled.used_pch) return compiled;
  }
  compiled.reasons.not_cached = why_not_cached(toolchain_.workers, job, compiled.output);
  compiled.host_macros = join(volatile_macros.host_macros(), " ");
  compiled.consistent = recorder.consistent();
  compiled.manifest = recorder.manifest();
  return compiled;
}

void NvrtcStep::report(const Compiled& compiled) const {
  const Reasons& reasons = compiled.reasons;
  const auto or_else = [](const std::string& reason, std::string_view otherwise) {
    return reason.empty() ? std::string(otherwise) : "no: " + reason;
  };
  // The request's own line has the whole name.
  constexpr size_t kLongestStem = 64;
  log::info("compiled",
            {{"stem", leading_identifier(base_name(plan_.caller_name)).substr(0, kLongestStem)},
             {"key", to_hex(plan_.key.substr(0, 8))},
             {"id", short_id(to_hex(entry_id(plan_.key, compiled.manifest)))},
             {"target", plan_.target},
             {"cached", or_else(reasons.not_cached, "yes")},
             {"pch", or_else(reasons.no_pch, "yes")}});
  nvrtc_.remember_reasons(plan_.key, reasons);
}

Outcome NvrtcStep::outcome_of(Compiled compiled) const {
  NvrtcOutput& output = compiled.output;
  Outcome outcome{.name = valid_utf8(base_name(plan_.call.name)),
                  .target = plan_.target,
                  .cuda_version = plan_.toolchain->cuda_version,
                  .status = output.result,
                  .log = std::move(output.log),
                  .manifest = std::move(compiled.manifest),
                  .seconds = compiled.seconds,
                  .used_pch = compiled.used_pch,
                  .folders_tracked = true,
                  .why_not_stored = std::move(compiled.reasons.not_cached)};
  if (!outcome.why_not_stored.empty()) outcome.reuse = Outcome::Reuse::kShare;
  if (!compiled.consistent) outcome.reuse = Outcome::Reuse::kPrivate;
  outcome.add_output(kHostMacrosOutput, std::move(compiled.host_macros));
  if (!output.cubin.empty())
    outcome.add_output(kParameterKindsOutput, parameter_kinds_in(output.ptx));
  outcome.add_output(kCubinOutput, std::move(output.cubin));
  outcome.add_output(kLtoIrOutput, std::move(output.lto_ir));
  // In strict mode the caller may ask for it beside the binary.
  if (plan_.strict || plan_.kind == v1::PTX) outcome.add_output(kPtxOutput, std::move(output.ptx));
  for (size_t i = 0; i < output.lowered_names.size(); ++i) {
    outcome.lowered_names.emplace_back(plan_.call.name_expressions.at(i),
                                       valid_utf8(output.lowered_names[i]));
  }
  return outcome;
}

std::optional<Description> NvrtcStep::describe(const Outcome& outcome) const {
  return describe_compile(plan_, outcome.manifest);
}

void NvrtcStep::present(const Outcome& outcome, v1::TargetResult& result) const {
  const std::vector<v1::Diagnostic> diagnostics =
      is_tied_to_paths(outcome.manifest) && !outcome.log.empty()
          ? diagnostics_for(with_own_paths(plan_), outcome.log)
          : diagnostics_for(plan_, outcome.log);
  result.mutable_diagnostics()->Add(plan_.notes.begin(), plan_.notes.end());
  result.mutable_diagnostics()->Add(diagnostics.begin(), diagnostics.end());
  if (plan_.strict) {
    v1::RawOutput& raw = *result.mutable_raw();
    raw.set_result(outcome.status);
    raw.set_log(plan_.paths.shown(outcome.log));
    raw.set_ptx(std::string(outcome.output(kPtxOutput)));
  }
  if (!outcome.failed()) return;
  *result.mutable_error() = explain_failure(outcome.status, diagnostics, plan_.target);
  trace_to_cause(plan_, outcome.manifest, diagnostics, *result.mutable_error());
}

void NvrtcStep::explain_plan(const Plan& plan, v1::Explanation& out) const {
  out.set_program_name(plan.call.name);
  out.mutable_effective_options()->Add(plan.call.options.begin(), plan.call.options.end());
  out.mutable_diagnostics()->Add(plan.notes.begin(), plan.notes.end());
  for (const Mount& mount : plan.paths.mounts) {
    v1::Explanation::Folder& folder = *out.add_folders();
    folder.set_seen_as(valid_utf8(mount.seen));
    folder.set_path(valid_utf8(mount.real));
  }
  std::string no_pch = reasons().no_pch;
  // The details after a colon may quote the headers of another caller's compile.
  if (!files_.requester().is_admin()) no_pch = no_pch.substr(0, no_pch.find(": "));
  out.set_no_pch_reason(valid_utf8(plan.paths.shown(no_pch)));
}

void NvrtcStep::explain_hit(const Outcome& outcome, v1::Explanation& out) {
  explain_plan(is_tied_to_paths(outcome.manifest) ? with_own_paths(plan_) : plan_, out);
  out.set_used_pch(outcome.used_pch);
  for (const LookUp& look_up : outcome.manifest) {
    if (look_up.path == kSpellingsPath) continue;
    v1::Explanation::LookUp& listed = *out.add_look_ups();
    listed.set_path(valid_utf8(plan_.shown_file(look_up.path)));
    listed.set_sha256(to_hex(look_up.sha256));
  }
}

void NvrtcStep::explain_miss(const Manifest& newest, v1::Explanation& out) {
  explain_plan(plan_, out);
  out.set_not_cached_reason(valid_utf8(reasons().not_cached));
  for (const size_t changed : files_.changes(newest))
    out.add_changed_files(valid_utf8(plan_.shown_file(newest[changed].path)));
}

Reasons NvrtcStep::reasons() const {
  if (std::optional<Reasons> recent = nvrtc_.recent_reasons(plan_.key)) return std::move(*recent);
  return {volatile_macros_in(plan_.call).whole_clock() ? kUsesClock : "",
          PchCache::rules_out(plan_)};
}

}  // namespace kiln
