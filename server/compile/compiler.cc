#include "server/compile/compiler.h"

#include "common/base/clock.h"

namespace kiln {
namespace {

bool reads_clock(const NvrtcCall& call, Mentions mentions) {
  mentions.scan(call.source);
  for (const auto* texts : {&call.header_texts, &call.options, &call.name_expressions}) {
    for (const std::string& text : *texts) mentions.scan(text);
  }
  return mentions.clock();
}

}  // namespace

Compiler::Compiler(CompilerOptions options, Counters& counters)
    : options_(std::move(options)),
      counters_(counters),
      blobs_(options_.header_cache_bytes),
      toolchains_(options_.worker_program, options_.limits, counters),
      scheduler_(options_.workers, options_.limits.queue),
      pchs_(options_.pch_bytes, options_.pch_folder, blobs_, options_.limits, counters) {}

Compiled Compiler::compile(const Plan& plan, Toolchain& toolchain, FileView& files,
                           const Demand& demand) {
  const Clock::time_point queued = Clock::now();
  const Scheduler::Slot slot(scheduler_, demand);
  counters_.queue_time.add(seconds_since(queued));

  const PchCache::Visit visit = pchs_.begin(plan, toolchain.workers, files);
  Compiled compiled;
  if (visit.pch) {
    try {
      compiled = run(plan, toolchain.workers, files, demand, &visit);
    } catch (const Refusal& refusal) {
      // A PCH must not be the cause of a refusal, but a time-out is too dear to repeat.
      if (refusal.error().code() == v1::COMPILE_TIMED_OUT) throw;
    }
    pchs_.report_use(visit, compiled.stood_with_pch, compiled.seconds);
  }
  if (!compiled.stood_with_pch) compiled = run(plan, toolchain.workers, files, demand, nullptr);

  const bool succeeded = compiled.output.result == kNvrtcSuccess;
  ++(succeeded ? counters_.compiles : counters_.failed_compiles);
  counters_.compile_time.add(compiled.seconds);
  if (succeeded)
    pchs_.finish(visit, plan, compiled.manifest, compiled.stood_with_pch ? 0 : compiled.seconds);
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
  Compiled compiled;
  if (with_pch != nullptr) {
    const Pch& pch = *with_pch->pch;
    reading.inherit(pch.manifest, files.facts(pch.manifest), pch.mentions);
    const NvrtcCall call =
        call_with_pch(plan.call, with_pch->prefixes[with_pch->chosen], pch.moved);
    compiled.output = workers.run({call, reading, demand, plan.strict, pch.open().get()});
    compiled.stood_with_pch = stands_for_plain(compiled.output) && !reading.met_inherited_alias();
  } else {
    compiled.output = workers.run({plan.call, reading, demand, plan.strict});
  }
  compiled.manifest = reading.manifest();
  if (look_ups >= LikelyReads::kFewestLookUps)
    likely_reads_.remember(plan.paths, compiled.manifest);
  compiled.seconds = seconds_since(start);
  const int result = compiled.output.result;
  const bool about_the_input =
      result == kNvrtcSuccess || result == kNvrtcCompilationError || result == kNvrtcInvalidOption;
  compiled.repeatable =
      about_the_input && reading.consistent() && !reads_clock(plan.call, reading.mentions());
  return compiled;
}

}  // namespace kiln
