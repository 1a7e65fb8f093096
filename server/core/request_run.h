// Takes one request through the pipeline, target by target. A subclass says which steps a target
// needs. Thread-safe.
#pragma once

#include "common/launch/verdicts.h"
#include "server/core/pipeline.h"
#include "server/support/response_budget.h"
#include "server/tools/registry.h"

namespace kiln {

// The state that all requests of one API call share, such as the items of a batch.
struct CallScope {
  Tools& tools;
  Cache& cache;
  Pipeline& pipeline;
  const Limits& limits;
  uint32_t slots;
  const std::atomic<bool>& cancelled;
  const Requester& requester;
  // Null if the response is not counted against the daemon's memory budget for responses.
  ResponseBudget::Share* response_share;
  KnownFiles files;
  // The toolchain for a request that names none. Null means the daemon's default.
  Toolchain* default_toolchain;
  // Limits how many of this call's steps may be queued or running at once.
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
  // Returns the number of targets, which is at least 1.
  size_t targets() const;

  v1::CompileResponse run();
  // Runs only the target at `index`, without comparing it with the other targets.
  v1::TargetResult run_one(size_t index);
  // Answers the request from the cache's tiers up to `reach`, and runs no step. Returns false if
  // that is not enough, and `response` is then incomplete.
  bool run_from(Reach reach, v1::CompileResponse& response);

 protected:
  // Throws a ServiceError if the request is malformed. `scope`, and the request that `fields`
  // points into, must outlive this object.
  RequestRun(CallScope& scope, const CommonFields& fields);

  // Runs the steps of the target at `index`, and sets the result's artifact or its error. May throw
  // a Refusal instead.
  virtual void make(size_t index, v1::TargetResult& result) = 0;
  // Adds to each result what can be learnt from the results for the other targets.
  virtual void compare(Repeated<v1::TargetResult>& results);
  // Adds the verdicts of the launch checks. Called after make() has run for every target. May throw
  // a Refusal with NOT_CACHED.
  virtual void judge(v1::TargetResult& result);

  // Returns the target at `index`, and sets the result's target and device. `implied` returns the
  // target that the options name, which is the only one if the request lists no targets. Throws a
  // Refusal for an unknown target or device.
  std::optional<Target> resolve_target(size_t index,
                                       const std::function<std::optional<Target>()>& implied,
                                       v1::TargetResult& result) const;
  // Returns the step's entry, and runs the step if that is needed and allowed. Sets the result's
  // origin, its diagnostics, and its artifact or its error. Throws a Refusal if there is no entry.
  SharedEntry get(Step& step, bool omit_binary, v1::TargetResult& result);

  // Returns the request's NVRTC toolchain. Throws a Refusal if the daemon does not have it.
  Toolchain& toolchain() const;
  // Returns the build of `tool` that `wanted` names, or by default the build that suits the
  // request's NVRTC. Throws a Refusal if there is none, or if may_not_wait() is true.
  LibraryBuild build_of(LibraryTool& tool, const std::string& wanted = "") const;
  // Returns true if the request runs on one of gRPC's own threads, where it must not read a disk.
  bool may_not_wait() const { return reach_ == Reach::kMemory; }
  // Returns the farthest tier to search if the request may only use the cache. Returns nothing if
  // steps may be run.
  std::optional<Reach> reach() const { return reach_; }
  bool interactive() const override { return fields_.interactive; }
  // Returns the kind of output of each target's own step. A fatbin is packed from cubins later.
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
  // Hits are counted only once the request is answered, since run_from() may give up halfway.
  Mutex mutex_;
  std::vector<Hit> hits_ KILN_GUARDED_BY(mutex_);
};

// Throws a ServiceError that names `flag` if `count` is greater than `limit`.
void check_count(std::string_view what, uint64_t count, uint64_t limit, const char* flag);

}  // namespace kiln
