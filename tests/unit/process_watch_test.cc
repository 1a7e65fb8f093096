#include "client/relay/process_watch.h"

#include <csignal>

#include "common/ipc/process.h"
#include "tests/unit/support.h"

namespace kiln::cli {
namespace {

// As a frozen process does, or one that waits at a debugger's prompt.
TEST(ProcessWatch, AProcessThatOnlySleepsMakesNoProgress) {
  const pid_t sleeper = spawn({.arguments = {"sleep", "600"}});
  ProcessWatch watch(sleeper, Seconds(0.2));
  EXPECT_TRUE(watch.is_making_progress());
  wait_until([&] { return !watch.is_making_progress(); });
  EXPECT_FALSE(watch.is_stopped());
  ::kill(sleeper, SIGKILL);
  wait_for(sleeper);
}

TEST(ProcessWatch, AProcessThatCannotBeSeenCountsAsAtWork) {
  ProcessWatch watch(0, Seconds(0));
  EXPECT_TRUE(watch.is_making_progress());
  EXPECT_TRUE(watch.is_making_progress());
}

}  // namespace
}  // namespace kiln::cli
