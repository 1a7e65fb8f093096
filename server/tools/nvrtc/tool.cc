#include "server/tools/nvrtc/tool.h"

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr const char* kUsesClock = "it uses __DATE__ or __TIME__";

Mentions mentions_in(const NvrtcCall& call) {
  Mentions mentions;
  mentions.scan(call.source);
  for (const auto* texts : {&call.header_texts, &call.options, &call.name_expressions}) {
    for (const std::string& text : *texts) mentions.scan(text);
  }
  return mentions;
}

// The log is left out, since it may hold timings.
bool same_code(const NvrtcOutput& a, const NvrtcOutput& b) {
  return a.result == b.result && a.cubin == b.cubin && a.ptx == b.ptx && a.lto_ir == b.lto_ir &&
         a.lowered_names == b.lowered_names;
}

std::string why_not_cached(WorkerPool& workers, Job job, const NvrtcOutput& output) {
  if (!has(std::array{kNvrtcSuccess, kNvrtcCompilationError, kNvrtcInvalidOption}, output.result))
    return fmt::format("NVRTC's result, {}, is not about the source", output.result);
  Mentions mentions = mentions_in(job.call);
  mentions.merge(job.reading.mentions());
  if (mentions.whole_clock()) return kUsesClock;
  // The pieces are most likely names of their own, such as a constant TIME.
  job.other_clock = true;
  if (mentions.clock() && !same_code(output, workers.run(job)))
    return "its output changes with the date or the time";
  return job.reading.consistent() ? "" : "a header changed during the compile";
}

}  // namespace

Compiler::Compiler(CompilerOptions options, Counters& counters)
    : options_(std::move(options)),
      counters_(counters),
      blobs_(options_.header_cache_bytes),
      toolchains_(options_.worker_program, options_.pch_bytes > 0, options_.limits, counters),
      scheduler_(options_.workers, options_.limits.queue),
      pchs_(options_.pch_bytes, options_.pch_folder, blobs_, options_.limits, counters) {}

Compiled Compiler::compile(const Plan& plan, Toolchain& toolchain, FileView& files,
                           const Demand& demand) {
  const Clock::time_point queued = Clock::now();
  const Scheduler::Slot slot(scheduler_, demand);
  counters_.queue_time.add(seconds_since(queued));

  const PchCache::Visit visit = pchs_.begin(plan, toolchain.workers, files);
  Compiled compiled{.reasons = {.no_pch = visit.no_pch_reason}};
  if (visit.pch) {
    try {
      compiled = run(plan, toolchain.workers, files, demand, &visit);
    } catch (const Refusal& refusal) {
      // A PCH must not be the cause of a refusal, but a time-out is too dear to repeat.
      if (refusal.error().code() == v1::COMPILE_TIMED_OUT) throw;
      compiled.reasons.no_pch = "the compile with one was refused: " + refusal.error().message();
    }
    pchs_.report_use(visit, compiled.used_pch, compiled.seconds);
  }
  if (!compiled.used_pch) {
    std::string no_pch = std::move(compiled.reasons.no_pch);
    compiled = run(plan, toolchain.workers, files, demand, nullptr);
    compiled.reasons.no_pch = std::move(no_pch);
  } else if (visit.prefixes[visit.chosen].end == 0 && contains(plan.call.source, "#include")) {
    compiled.reasons.no_pch =
        "its includes follow a declaration, a pragma or a comment on a directive's line, so only "
        "NVRTC's own header is precompiled";
  }

  report(plan, compiled);
  if (compiled.output.result == kNvrtcSuccess)
    pchs_.finish(visit, plan, compiled.manifest, compiled.used_pch ? 0 : compiled.seconds);
  return compiled;
}

Compiled Compiler::run(const Plan& plan, WorkerPool& workers, FileView& files, const Demand& demand,
                       const PchCache::Visit* with_pch) {
  const Clock::time_point start = Clock::now();
  int look_ups = 0;
  const auto open = [&](const std::string& path, uint64_t largest) {
    if (++look_ups == LikelyReads::kFewestLookUps) {
      if (const auto likely = likely_reads_.find(plan.paths)) files.facts(*likely);
    }
    return files.open(path, largest);
  };
  Reading reading(open, plan.strict, options_.limits);
  NvrtcCall rewritten;
  Fd pch_file;
  if (with_pch != nullptr) {
    const Pch& pch = *with_pch->pch;
    reading.inherit(pch.manifest, files.facts(pch.manifest), pch.mentions);
    rewritten = call_with_pch(plan.call, with_pch->prefixes[with_pch->chosen], pch.moved);
    pch_file = pch.open();
  }
  const Job job{with_pch ? rewritten : plan.call, reading, demand, plan.strict, pch_file.get()};
  Compiled compiled{.output = workers.run(job)};
  compiled.seconds = seconds_since(start);
  if (with_pch != nullptr) {
    compiled.reasons.no_pch = reading.met_inherited_alias()
                                  ? "it reaches a precompiled file again by another path"
                                  : why_not_as_plain(compiled.output);
    compiled.used_pch = compiled.reasons.no_pch.empty();
    if (!compiled.used_pch) return compiled;
  }
  compiled.reasons.not_cached = why_not_cached(workers, job, compiled.output);
  compiled.consistent = reading.consistent();
  compiled.manifest = reading.manifest();
  if (look_ups >= LikelyReads::kFewestLookUps)
    likely_reads_.remember(plan.paths, compiled.manifest);
  return compiled;
}

void Compiler::report(const Plan& plan, const Compiled& compiled) {
  ++(compiled.output.result == kNvrtcSuccess ? counters_.compiles : counters_.failed_compiles);
  counters_.compile_time.add(compiled.seconds);
  const auto or_else = [](const std::string& reason, std::string_view otherwise) {
    return reason.empty() ? std::string(otherwise) : "no: " + reason;
  };
  // The request's own line has the whole name.
  constexpr size_t kLongestStem = 64;
  log::info("compiled",
            {{"stem", leading_identifier(base_name(plan.caller_name)).substr(0, kLongestStem)},
             {"key", to_hex(plan.key.substr(0, 8))},
             {"target", plan.target},
             {"cached", or_else(compiled.reasons.not_cached, "yes")},
             {"pch", or_else(compiled.reasons.no_pch, "yes")}});
  const std::lock_guard lock(reasons_mutex_);
  recent_reasons_.put(plan.key, compiled.reasons, 1);
}

Reasons Compiler::reasons_for(const Plan& plan) {
  {
    const std::lock_guard lock(reasons_mutex_);
    if (const Reasons* recent = recent_reasons_.find(plan.key)) return *recent;
  }
  return {mentions_in(plan.call).whole_clock() ? kUsesClock : "", PchCache::rules_out(plan)};
}

}  // namespace kiln
