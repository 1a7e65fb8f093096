#include "common/config/resources.h"
#include "server/cache/location.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

constexpr Resources kHost{64, uint64_t{256} << 30U};

using Cgroups = InFolder;

TEST_F(Cgroups, TheTightestLimitAboveTheProcessCounts) {
  write("pod/cpu.max", "250000 100000\n");
  write("pod/memory.max", "max\n");
  write("pod/container/cpu.max", "max 100000\n");
  write("pod/container/memory.max", "1073741824\n");
  const Resources resources = within_cgroup(kHost, "0::/pod/container\n", folder());
  EXPECT_EQ(resources.cpus, 3U);
  EXPECT_EQ(resources.memory_bytes, 1073741824U);
}

TEST_F(Cgroups, FreeMemoryLeavesOutWhatProcessesHoldButNotCachedFiles) {
  write("pod/memory.max", "1000\n");
  write("pod/memory.stat", "anon 700\nfile 250\nshmem 50\n");
  write("pod/container/memory.max", "800\n");
  write("pod/container/memory.stat", "anon 100\n");
  EXPECT_EQ(within_cgroup(kHost, "0::/pod/container\n", folder()).free_memory_bytes, 250U);
}

TEST_F(Cgroups, VersionOneIsReadToo) {
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write("memory/job/memory.limit_in_bytes", "4096\n");
  const Resources resources = within_cgroup(kHost, "4:memory:/job\n2:cpu,cpuacct:/job\n", folder());
  EXPECT_EQ(resources.cpus, 1U);
  EXPECT_EQ(resources.memory_bytes, 4096U);
}

class NetworkHome : public InFolder {
 protected:
  // The cache of a node whose local disk is `node`, and whose home is on a network.
  CacheOptions placed_on(const std::string& node, CacheOptions options = {}) const {
    const fs::path home = folder() / "home";
    fs::create_directories(folder() / node);
    const std::string temporary = environment("TMPDIR");
    ::setenv("XDG_CACHE_HOME", home.c_str(), 1);
    ::setenv("TMPDIR", (folder() / node).c_str(), 1);
    place_cache(options,
                [&](const fs::path& path) { return path.native().starts_with(home.native()); });
    ::setenv("TMPDIR", temporary.c_str(), 1);
    return options;
  }
};

TEST_F(NetworkHome, TheDatabaseIsLocalAndANewNodeStartsWarm) {
  const std::atomic<bool> never = false;
  v1::CompileRequest request;
  request.add_targets("sm_80");
  request.mutable_program()->set_source("__global__ void k() {}");
  for (const auto& [node, origin] :
       {std::pair{"one", v1::COMPILED}, std::pair{"two", v1::REMOTE}}) {
    const CacheOptions cache = placed_on(node);
    EXPECT_TRUE(cache.file.native().starts_with((folder() / node).native()));
    Service service({.worker_folder = helper_file(""), .cache = cache});
    service.tools().nvrtc.toolchains().add_default();
    EXPECT_EQ(service.compile(request, {never}).results(0).origin(), origin);
  }
}

TEST_F(NetworkHome, TheTierBesideAGivenFileIsPrivateUnlessItWasShared) {
  const fs::path tier = folder() / "home/mine.db.shared";
  const auto mode_after_placing = [&] {
    placed_on("one", {.file = folder() / "home/mine.db"});
    return static_cast<int>(fs::status(tier).permissions());
  };
  EXPECT_EQ(mode_after_placing(), 0700);
  fs::permissions(tier, fs::perms(0755));
  EXPECT_EQ(mode_after_placing(), 0700);
  fs::permissions(tier, fs::perms(0770));
  EXPECT_EQ(mode_after_placing(), 0770);
}

TEST_F(NetworkHome, TheTierIsPrunedWithTheCache) {
  Counters counters;
  Cache cache(placed_on("one"), counters);
  const std::string id = cache.store(sha256("key"), {}, nullptr)->id;
  wait_until([&] { return cache.shared().pending_uploads() == 0; });
  ASSERT_NE(Cache(placed_on("two"), counters).find_by_id(id), nullptr);

  cache.prune(0, Seconds::max());
  EXPECT_EQ(cache.find_by_id(id), nullptr);
}

TEST_F(NetworkHome, AGivenFileMovesTooAndAGivenTierIsKept) {
  const CacheOptions cache =
      placed_on("one", {.file = folder() / "home/mine.db", .shared = {.url = "redis://cache"}});
  EXPECT_TRUE(cache.file.native().starts_with((folder() / "one").native()));
  EXPECT_EQ(cache.shared.url, "redis://cache");
}

}  // namespace
}  // namespace kiln
