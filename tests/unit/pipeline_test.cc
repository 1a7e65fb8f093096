// The pipeline and the cache, with a tool that is only a function.
#include <latch>

#include "tests/unit/support.h"

namespace kiln {
namespace {

struct AnyTool : Tool {
  std::string_view name() const override { return "any"; }
  std::vector<v1::Toolchain> builds() override { return {}; }
  v1::Toolchain adopt(const fs::path&) override { return {}; }
};

// It reads one file, whose text is `version`.
struct FunctionStep : Step, Inputs {
  FunctionStep(Tool& any, const std::string& version, std::function<Outcome()> function)
      : Step(any), manifest{{"a.h", sha256(version)}}, work(std::move(function)) {}

  std::string name() const override { return "step"; }
  const std::string& key() const override { return digest; }
  KeyFields key_fields() const override { return {}; }
  Inputs& inputs() override { return *this; }
  bool matches(const Manifest& other) override { return other == manifest; }
  Manifest refreshed(const Manifest&) override { return manifest; }
  void present(const Outcome&, v1::TargetResult&) const override {}
  Outcome run(const Waiters&) override {
    Outcome outcome = work();
    outcome.manifest = manifest;
    return outcome;
  }

  const std::string digest = sha256("key");
  const Manifest manifest;
  const std::function<Outcome()> work;
};

struct Replica {
  explicit Replica(const fs::path& shared)
      : cache({.shared = {.url = "file://" + shared.string()}}, counters) {}

  Found get(const std::string& version, const std::function<Outcome()>& work,
            const Waiters& caller) {
    FunctionStep step(tool, version, work);
    Semaphore turns(1);
    return pipeline.get(step, caller, turns);
  }
  Found get(const std::string& version, const Outcome& outcome) {
    return get(
        version, [&] { return outcome; }, FixedWaiters(true));
  }
  void finish_uploads() {
    wait_until([&] { return cache.shared().pending_uploads() == 0; });
  }

  AnyTool tool;
  Counters counters;
  const Limits limits;
  Scheduler scheduler{2, 100};
  Cache cache;
  Pipeline pipeline{cache, scheduler, limits, counters};
};

using Steps = InFolder;

TEST_F(Steps, AWaiterDoesNotTakeAResultWhoseInputChangedUnderIt) {
  struct Counting : Waiters {
    bool interactive() const override { return true; }
    bool abandoned() const override { return ++asked < 0; }
    mutable std::atomic<int> asked = 0;
  } waiter;
  Replica replica(folder());
  std::jthread other;
  const auto lead = [&] {
    other = std::jthread([&] {
      EXPECT_EQ(replica
                    .get(
                        "1", [] { return Outcome{.log = "own"}; }, waiter)
                    .entry->outcome.log,
                "own");
    });
    // It asks once on arriving, and again only while it waits.
    wait_until([&] { return waiter.asked >= 2; });
    return Outcome{.log = "mixed", .reuse = Outcome::Reuse::kPrivate};
  };
  replica.get("1", lead, FixedWaiters(true));
}

TEST_F(Steps, JudgingACandidateDoesNotFetchItsLargeOutput) {
  const Outcome large{.outputs = {{"object", std::string(3 * kMiB, 'x')}}};
  Replica writer(folder());
  writer.get("1", large);
  writer.finish_uploads();
  EXPECT_EQ(Replica(folder()).get("1", {}).entry->outcome.outputs, large.outputs);

  for (const auto& file : fs::recursive_directory_iterator(folder() / "v1/chunks")) {
    if (file.is_regular_file()) write_file(file, "damaged");
  }
  Replica reader(folder());
  EXPECT_EQ(reader.get("2", {}).origin, v1::COMPILED);
  EXPECT_EQ(reader.counters.damaged_entries, 0U);
  EXPECT_EQ(reader.get("1", large).origin, v1::COMPILED);
  EXPECT_GT(reader.counters.damaged_entries, 0U);
  reader.finish_uploads();
  EXPECT_EQ(Replica(folder()).get("1", {}).origin, v1::REMOTE);
}

TEST_F(Steps, WhatIsEvictedAtOnceDoesNotReachTheSharedTierLater) {
  Replica replica(folder());
  for (int round = 0; round < 50; ++round) {
    const std::string id = replica.get("1", {}).entry->id;
    // It has no file, which is reported after the shared tier has been dealt with.
    EXPECT_THROW(replica.cache.evict({id}), ServiceError);
    replica.finish_uploads();
    ASSERT_EQ(replica.cache.find_by_id(id), nullptr);
  }
}

TEST_F(Steps, AClockThatIsAheadNeitherSavesAPrunedEntryNorBansItsId) {
  Replica replica(folder());
  const SharedEntry first = replica.get("1", {}).entry;
  replica.finish_uploads();
  Outcome from_tomorrow = first->outcome;
  from_tomorrow.made_at += std::chrono::days(1) / std::chrono::microseconds(1);
  const SealedEntry copy = seal(first->key, from_tomorrow);
  const auto store = make_folder_store({.url = "file://" + folder().string()});
  store->put(to_hex(first->id), copy.bytes);

  EXPECT_THROW(replica.cache.evict({first->id}), ServiceError);
  store->put(to_hex(first->id), copy.bytes);
  Replica other(folder());
  EXPECT_EQ(other.get("1", {}).origin, v1::COMPILED);
  other.finish_uploads();
  EXPECT_EQ(replica.get("1", {}).origin, v1::REMOTE);
}

TEST(Uploads, AreBoundedAndThoseAcceptedAreDoneBeforeTheEnd) {
  std::latch stalled(1);
  std::atomic<size_t> done = 0;
  size_t accepted = 0;
  {
    UploadQueue queue(Seconds(60));
    const auto upload = [&] {
      stalled.wait();
      ++done;
    };
    while (accepted < 100 && queue.add("id", UploadQueue::kMaxBytes / 4, upload)) ++accepted;
    stalled.count_down();
  }
  EXPECT_LT(accepted, 10U);
  EXPECT_EQ(done, accepted);
}

}  // namespace
}  // namespace kiln
