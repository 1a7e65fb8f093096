// Hits from a large cache, with the memory tier off so that each one reads SQLite.
#include <random>

#include "common/base/text.h"
#include "server/cache/disk/cache_file.h"
#include "server/tools/nvrtc/plan.h"
#include "server/tools/nvrtc/toolchains.h"
#include "tests/bench/harness.h"

namespace kiln::bench {
namespace {

// Every entry holds one real cubin, under the key that its own source has.
void fill(const fs::path& path, int entries) {
  Counters counters;
  const Limits limits;
  IdleWorkers idle(0, 0, Seconds(1));
  BusyWorkers busy(1, limits.total_worker_memory, idle);
  const WorkerContext workers{helper_file(""), limits, counters, idle, busy};
  Toolchains toolchains(false, workers);
  const ToolchainInfo& toolchain = toolchains.add(nvrtc().library).info;
  const std::string cubin =
      Server(kilnd()).client().compile(request_for(small_kernel(0))).results(0).artifact().binary();
  CacheFile file(path, true);
  for (int number = 0; number < entries; ++number) {
    const Plan plan = make_plan(request_for(small_kernel(number)).program(), Target{.sm = 90},
                                v1::CUBIN, false, toolchain, limits);
    file.put(seal(plan.key, {.target = plan.target, .outputs = {{kCubinOutput, cubin}}}),
             UINT64_MAX);
  }
}

struct Side {
  explicit Side(int count) : entries(count) {
    fill(folder.path() / "cache.db", count);
    daemon.emplace(kilnd({"--cache", folder.path() / "cache.db", "--memory-size", "0"}));
  }

  int entries;
  ScopedPath folder{make_private_folder()};
  std::optional<Server> daemon;
  Samples time;
  Samples memory;
};

}  // namespace

void measure_scale() {
  Side small(10000);
  Side large(100000);
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    for (Side* side : {&small, &large}) {
      Client client = side->daemon->client();
      for (int call = 0; call < 1000; ++call) {
        const v1::CompileRequest request =
            request_for(small_kernel(static_cast<int>(random() % side->entries)));
        side->time.time([&] { expect(client.compile(request), v1::DISK); });
      }
      side->memory.add(side->daemon->resident_bytes());
    }
  }
  report({"disk hit at 100,000 entries", "at 10,000", Goal::kTimesAsLong, 1.5}, large.time,
         small.time);
  report({"daemon memory at 100,000 entries", "at 10,000", Goal::kTimesAsLong, 1.5}, large.memory,
         small.memory, "B");
}

}  // namespace kiln::bench
