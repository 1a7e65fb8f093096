// Takes one request through the pipeline, target by target. A subclass says which steps a target
// needs. Thread-safe.
#pragma once

#include "common/launch/verdicts.h"
#include "server/core/pipeline.h"
#include "server/support/response_budget.h"
#include "server/tools/registry.h"

namespace kiln {

// What the requests of one call share.
struct CallScope {
  Tools& tools;
  Cache& cache;
  Pipeline& pipeline;
  const Limits& limits;
  uint32_t slots;
  const std::atomic<bool>& cancelled;
  const Requester& requester;
  // Null if the response needs no share of the budget.
  ResponseBudget::Share* response_share;
  KnownFiles files;
  // For a request that names none. Null means the daemon's default.
  Toolchain* default_toolchain;
  Semaphore turns;
};

// The fields that compile and link requests have in common. It points into the request.
struct CommonFields {
  template <class Request>
  CommonFields(const Request& request, v1::Priority unspecified)
      : targets(request.targets()),
        target_devices(request.target_devices()),
        launches(request.launches()),
        devices(request.devices()),
        toolchain(request.toolchain()),
        output(request.output()),
        omit_binary(request.omit_binary()),
        cache_only(request.cache_only()),
        interactive(
            (request.priority() == v1::PRIORITY_UNSPECIFIED ? unspecified : request.priority()) !=
            v1::BULK) {}

  const Repeated<std::string>& targets;
  const Repeated<v1::Device>& target_devices;
  const Repeated<v1::Launch>& launches;
  const Repeated<v1::Device>& devices;
  const std::string& toolchain;
  v1::OutputKind output;
  bool omit_binary;
  bool cache_only;
  bool interactive;
};

class RequestRun : private Waiters {
 public:
  size_t targets() const;

  v1::CompileResponse run();
  v1::TargetResult run_one(size_t index);
  // Runs no step and looks no further than `reach`. Returns false if that is not enough.
  bool run_from(Reach reach, v1::CompileResponse& response);

 protected:
  // Throws a ServiceError for a request that is malformed. Both must outlive this.
  RequestRun(CallScope& scope, const CommonFields& fields);

  // Sets the result's artifact or its error, or throws a Refusal.
  virtual void make(size_t index, v1::TargetResult& result) = 0;
  // Adds what the results for the other targets show.
  virtual void compare(Repeated<v1::TargetResult>& results);
  // Adds the verdicts, once every target is made. May throw NOT_CACHED.
  virtual void judge(v1::TargetResult& result);

  // Sets the result's target and device. `implied` is what the options name, and is all that there
  // is for a request with no targets. Throws a Refusal.
  std::optional<Target> resolve_target(size_t index,
                                       const std::function<std::optional<Target>()>& implied,
                                       v1::TargetResult& result) const;
  // Sets the result's origin, its diagnostics, and its artifact or its error. Throws a Refusal.
  SharedEntry get(Step& step, bool omit_binary, v1::TargetResult& result);

  // Throws a Refusal.
  Toolchain& toolchain() const;
  // The build that goes with the request's NVRTC, unless `wanted` names one. Throws a Refusal.
  LibraryBuild build_of(LibraryTool& tool, const std::string& wanted = "") const;
  // No disk may be read, since this is one of gRPC's own threads.
  bool may_not_wait() const { return reach_ == Reach::kMemory; }
  // Set while no step may be run.
  std::optional<Reach> reach() const { return reach_; }
  bool interactive() const override { return fields_.interactive; }
  // For each target's own step.
  v1::OutputKind output() const {
    return fields_.output == v1::FATBIN ? v1::CUBIN : fields_.output;
  }
  bool omits_binary() const { return fields_.omit_binary && fields_.output != v1::FATBIN; }
  CallScope& scope() const { return scope_; }

 private:
  struct Hit {
    ToolCounters* counters;
    v1::Origin origin;
    double saved_seconds;
  };

  bool abandoned() const override { return scope_.cancelled; }
  bool stalled() const override { return scope_.files.stalled(); }

  void answer(size_t index, v1::TargetResult& result);
  void finish(v1::TargetResult& result);
  void pack_fatbin(v1::CompileResponse& response);
  void count_hits();

  CallScope& scope_;
  const CommonFields fields_;
  std::optional<Reach> reach_;
  // Counted once the request is answered, since run_from may give up halfway.
  Mutex mutex_;
  std::vector<Hit> hits_ KILN_GUARDED_BY(mutex_);
};

// Throws a ServiceError that names the flag.
void check_count(std::string_view what, uint64_t count, uint64_t limit, const char* flag);

}  // namespace kiln
