// The relay, on real sockets and threads, with the Client of memory_client.cc.
#include "client/relay/relay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/relay/entries.h"
#include "common/base/parallel.h"

namespace kiln::cli {
namespace {

using protocol::Message;
using testing::UnorderedElementsAre;

class RelayTest : public testing::Test {
 protected:
  Fd connect() const { return wire::connect_to(folder_.path() / "s"); }

  static Message get_message(const std::string& key) {
    return Message().add("type", "get").add("tool", "toy").add("key", key).add("lease", 1);
  }
  static Message put_message(const std::string& output) {
    return Message().add("type", "put").add("output_name", "code").add("output", output);
  }

  // As a tool does. Returns the output.
  std::string compile(const std::string& key, const std::string& output) const {
    const Fd relay = connect();
    const Message reply = get_message(key).ask(relay.get());
    if (reply.has("output")) return reply.text("output");
    put_message(output).ask(relay.get());
    return output;
  }

  // Stops the relay, and describes each event, as in "COMPILED NEVER_SEEN".
  std::vector<std::string> outcomes() {
    EXPECT_TRUE(relay_.stop());
    std::vector<std::string> all;
    events_.for_each([&](const Event& event) {
      std::string text = Event::Outcome_Name(event.outcome());
      if (event.has_miss()) text += " " + v1::Miss::Reason_Name(event.miss().reason());
      all.push_back(text);
    });
    return all;
  }

  Session& session() { return session_; }

 private:
  const ScopedPath folder_{make_private_folder()};
  const Common common_{};
  const RunFlags flags_{};
  const EventLog events_{folder_.path() / "events"};
  Session session_{common_, flags_, events_};
  const std::vector<Tool> tools_ = {{"toy", "Toy", "program"}};
  const Interceptors interceptors_{};
  Relay relay_{session_, tools_, interceptors_, wire::listen_on(folder_.path() / "s")};
};

TEST_F(RelayTest, ManyCallersCompileEachKeyOnceAndEachCallHasOneEvent) {
  constexpr size_t kCalls = 400;
  constexpr size_t kKeys = 20;
  parallel_for(kCalls, 16, [&](size_t call) {
    const std::string key = std::to_string(call / (kCalls / kKeys));
    EXPECT_EQ(compile(key, "code of " + key), "code of " + key);
  });
  const std::vector<std::string> all = outcomes();
  EXPECT_EQ(std::ranges::count(all, "COMPILED NEVER_SEEN"), kKeys);
  EXPECT_EQ(std::ranges::count(all, "HIT"), kCalls - kKeys);
  EXPECT_EQ(all.size(), kCalls);
}

TEST_F(RelayTest, AMissThatStoresNothingIsCountedWithItsReason) {
  for (const char* reason : {"compile_failed", "not_stored", "switched_off"}) {
    const Fd relay = connect();
    EXPECT_FALSE(get_message("k").ask(relay.get()).has("output"));
    Message().add("type", "event").add("reason", reason).ask(relay.get());
  }
  get_message("k").ask(connect().get());
  EXPECT_THAT(outcomes(),
              UnorderedElementsAre("COMPILED COMPILE_FAILED", "COMPILED NOT_STORED",
                                   "FELL_BACK SWITCHED_OFF", "INTERRUPTED INTERRUPTED"));
}

TEST_F(RelayTest, AHitThatTheToolReplacesIsACompileAndAMissedProbeIsNothing) {
  compile("k", "old");
  const Fd relay = connect();
  EXPECT_EQ(get_message("k").ask(relay.get()).text("output"), "old");
  put_message("new").ask(relay.get());
  EXPECT_EQ(compile("k", "unused"), "new");
  Message()
      .add("type", "get")
      .add("tool", "toy")
      .add("key", "other")
      .add("probe", 1)
      .ask(connect().get());
  EXPECT_THAT(outcomes(), UnorderedElementsAre("COMPILED NEVER_SEEN", "COMPILED REJECTED", "HIT"));
}

TEST_F(RelayTest, StoppingCutsOffAHolderAndItsWaiters) {
  const Fd holder = connect();
  get_message("k").ask(holder.get());
  const Fd waiter = connect();
  get_message("k").send(waiter.get());
  EXPECT_THAT(outcomes(), testing::AllOf(testing::Each("INTERRUPTED INTERRUPTED"),
                                         testing::Not(testing::IsEmpty())));
  EXPECT_FALSE(connect());
}

TEST_F(RelayTest, AMessageThatMakesNoSenseEndsOnlyItsOwnCall) {
  for (const Message& message : {Message(), Message().add("tool", "other").add("key", "k"),
                                 Message().add("tool", "toy").add("type", "call"),
                                 get_message("k").add("field_name", "with no value")}) {
    EXPECT_THROW(message.ask(connect().get()), wire::Broken);
  }
  EXPECT_EQ(compile("k", "code"), "code");
  EXPECT_THAT(outcomes(), UnorderedElementsAre("COMPILED NEVER_SEEN"));
}

TEST_F(RelayTest, TheDaemonIsToldAFieldsNameAndNotItsValue) {
  const Tool tool{"toy"};
  const Call call(session(), tool, 0, {});
  const auto asked = [&](const std::string& value) {
    return question_about(call, {"k", {{v1::KeyField::VARIABLE, "TOKEN", value}}, "the recipe"})
        .SerializeAsString();
  };
  EXPECT_THAT(asked("secret"), testing::HasSubstr("TOKEN"));
  EXPECT_FALSE(contains(asked("secret"), "secret") || contains(asked("secret"), "recipe"));
  EXPECT_NE(asked("secret"), asked("other"));
}

TEST(Progress, ALongStretchOfShortCompilesGetsLinesEverMoreRarely) {
  Progress progress;
  const Clock::time_point start = Clock::now();
  std::vector<std::string> lines;
  for (int second = 0; second < 100; ++second) {
    const Clock::time_point now = start + std::chrono::seconds(second);
    progress.begin(&progress, "Toy is compiling \x1b.cu", now);
    if (auto line = progress.next_line(now + std::chrono::milliseconds(100)))
      lines.push_back(*line);
    progress.end(&progress);
  }
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[0], "kiln: [2 s] Toy is compiling \\x1b.cu");
}

TEST(Progress, HitsGetNoLine) {
  Progress progress;
  for (Clock::time_point now = Clock::now(), end = now + std::chrono::seconds(60); now < end;) {
    progress.begin(&progress, "a hit", now);
    EXPECT_EQ(progress.next_line(now += std::chrono::milliseconds(10)), std::nullopt);
    progress.end(&progress);
  }
}

}  // namespace
}  // namespace kiln::cli
