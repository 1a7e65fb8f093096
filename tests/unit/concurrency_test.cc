#include <future>
#include <latch>

#include "common/base/parallel.h"
#include "common/launch/names.h"
#include "server/cache/admin.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

TEST(Scheduling, InteractiveGoesFirstAndBulkStillMoves) {
  Scheduler scheduler(1, 100);
  const FixedWaiters interactive(true);
  const FixedWaiters bulk(false);
  std::mutex mutex;
  std::string order;
  std::vector<std::jthread> threads;
  {
    const Scheduler::Slot first(scheduler, interactive);
    for (const char kind : std::string("biiiiiiii")) {
      threads.emplace_back([&, kind] {
        const Scheduler::Slot slot(scheduler, kind == 'i' ? interactive : bulk);
        std::this_thread::sleep_for(std::chrono::milliseconds(kind == 'i' ? 20 : 0));
        const std::lock_guard lock(mutex);
        order += kind;
      });
      wait_until([&] { return scheduler.queued() == threads.size(); });
    }
  }
  threads.clear();
  EXPECT_THAT(order, testing::MatchesRegex("i+bi+"));
}

TEST(Scheduling, OneInteractiveCompileRunsBesideBulkOnesAndTheQueueIsBounded) {
  Scheduler scheduler(1, 0);
  const FixedWaiters interactive(true);
  const FixedWaiters bulk(false);
  const Scheduler::Slot long_job(scheduler, bulk);
  EXPECT_THROW(Scheduler::Slot(scheduler, bulk), ServiceError);
  const Scheduler::Slot beside(scheduler, interactive);
  EXPECT_THROW(Scheduler::Slot(scheduler, interactive), ServiceError);
  EXPECT_EQ(scheduler.running(), 2U);
}

TEST(Flight, IsWantedAndUrgentIfAnyMemberSaysSo) {
  Flights flights;
  FixedWaiters first(false);
  FixedWaiters second(true);
  const Flights::Member leader(flights, "key", first);
  EXPECT_FALSE(leader.interactive());
  const Flights::Member waiter(flights, "key", second);
  EXPECT_TRUE(leader.leads() && !waiter.leads() && leader.interactive());
  first.gone = true;
  EXPECT_FALSE(leader.abandoned());
  second.gone = true;
  EXPECT_TRUE(leader.abandoned());
}

// A disk with one header, value.h, that may be made to die when it is first asked.
class OneHeader : public FileSource {
 public:
  explicit OneHeader(int value) : text_(fmt::format("#define VALUE {}\n", value)) {}

  v1::FileAnswer answer(const v1::FileQuery& query) override {
    if (on_query) on_query();
    v1::FileAnswer answer;
    for (const std::string& path : query.paths()) {
      v1::FileState& state = *answer.add_files();
      if (!path.ends_with("/value.h")) continue;
      state.set_kind(v1::FileState::PRESENT);
      state.set_sha256(sha256(text_));
      if (query.want_content()) state.set_content(text_);
    }
    return answer;
  }

  std::function<void()> on_query;

 private:
  std::string text_;
};

class Core : public InFolder {
 protected:
  int64_t compiled_value(FileSource& files, int variant = 0) {
    v1::CompileRequest request;
    request.add_targets("sm_80");
    request.mutable_program()->set_working_directory("/src");
    request.mutable_program()->set_source(
        fmt::format("#include \"value.h\"\n__constant__ int value = VALUE + {};", variant));
    const v1::TargetResult result = service_->compile(request, {never_, &files}).results(0);
    return find_constant(result.artifact(), "value");
  }

  const std::atomic<bool> never_ = false;
  std::unique_ptr<Service> service_ = start_service(2);
};

TEST_F(Core, AHundredCallersWithFourSetsOfHeadersCauseFourCompiles) {
  std::latch start(100);
  parallel_for(100, 100, [&](size_t caller) {
    OneHeader files(static_cast<int>(caller % 4));
    start.arrive_and_wait();
    EXPECT_EQ(compiled_value(files), static_cast<int64_t>(caller % 4));
  });
  EXPECT_EQ(service_->stats().compiles(), 4U);
  EXPECT_EQ(service_->stats().hits(), 96U);
}

TEST_F(Core, AWaiterTakesOverFromALeaderWhoseFilesAreGone) {
  std::promise<void> leading;
  OneHeader dying(1);
  dying.on_query = [&] {
    leading.set_value();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    throw ServiceError(StatusCode::kCancelled, "gone");
  };
  const std::jthread leader([&] { EXPECT_THROW(compiled_value(dying), ServiceError); });
  leading.get_future().wait();
  parallel_for(15, 15, [&](size_t) {
    OneHeader files(1);
    EXPECT_EQ(compiled_value(files), 1);
  });
  EXPECT_EQ(service_->stats().compiles(), 1U);
}

TEST_F(Core, AnAnswerThatMayNotWaitReadsNoHeaderOfTheToolchain) {
  for (const std::string source : {"", "#include <vector_types.h>"}) {
    v1::CompileRequest request;
    request.add_targets("sm_80");
    request.mutable_program()->set_source(source);
    service_->compile(request, {never_});
    v1::CompileResponse response;
    EXPECT_EQ(service_->compile_from_memory(request, {never_}, response), source.empty());
    EXPECT_EQ(service_->compile(request, {never_}).results(0).origin(), v1::MEMORY);
  }
}

TEST_F(Core, ResultsStayRightWhileTheCacheIsPrunedAndVerified) {
  const std::jthread operator_at_work = every(std::chrono::milliseconds(30), [&] {
    v1::PruneCacheRequest prune;
    prune.set_max_bytes(4000);
    prune_cache(service_->cache(), prune);
    service_->cache().disk().verify();
    service_->stats();
  });
  parallel_for(400, 16, [&](size_t call) {
    const int value = static_cast<int>(call % 3);
    const int variant = static_cast<int>(call % 20) * 10;
    OneHeader files(value);
    EXPECT_EQ(compiled_value(files, variant), value + variant);
  });
}

}  // namespace
}  // namespace kiln
