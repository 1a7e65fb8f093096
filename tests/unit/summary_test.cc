// The closing lines of `kiln run`, and the rules for paths that its tools share.
#include "client/run/summary.h"

#include "client/relay/program_paths.h"
#include "tests/unit/support.h"

namespace kiln::cli {
namespace {

using testing::ElementsAre;

std::vector<Tool> two_tools() { return {{"nvcc", "nvcc", "file"}, {"triton", "Triton", "kernel"}}; }

void add_miss(Misses& misses, const char* tool, const std::string& name, double seconds,
              const char* reason, const std::vector<std::string>& changed = {}) {
  reports::Run::Miss& miss = *misses.Add();
  miss.set_tool(tool);
  miss.set_name(name);
  miss.set_seconds(seconds);
  miss.set_reason(reason);
  miss.mutable_changed()->Add(changed.begin(), changed.end());
}

TEST(Summary, GroupsMissesByCauseWithTheCostliestFirst) {
  Misses misses;
  add_miss(misses, "nvcc", "new\n.cu", 0.25, "never_seen");
  add_miss(misses, "nvcc", "attention.cu", 12.2, "file_changed", {"include/tile.h"});
  for (int i = 0; i < 42; ++i)
    add_miss(misses, "triton", "mm", 1.5, "variable_changed", {"A", "B"});
  add_miss(misses, "nvcc", "k.cu", 1, "file_changed", {"a", "b", "c", "d", "e", "f"});
  EXPECT_THAT(cause_lines(misses, two_tools()),
              ElementsAre("42 Triton kernels, 63 s: A and B changed",
                          "attention.cu, 12 s: include/tile.h changed",
                          "k.cu, 1.0 s: a, b, c, d and 2 more changed",
                          "new\\x0a.cu, 0.2 s: never seen before"));
}

TEST(Summary, StaysShortHoweverManyCausesThereAre) {
  Misses misses;
  for (int i = 0; i < 100; ++i)
    add_miss(misses, "nvcc", "k.cu", i, "file_changed", {std::to_string(i)});
  const std::vector<std::string> lines = cause_lines(misses, two_tools());
  EXPECT_EQ(lines.front(), "k.cu, 99 s: 99 changed");
  EXPECT_EQ(lines.back(), "and 88 more causes; --json has all");
}

TEST(Summary, HasWordsForEveryReason) {
  for (int number = v1::Miss::NEVER_SEEN; number <= v1::Miss::Reason_MAX; ++number) {
    const std::string code = lower(v1::Miss::Reason_Name(static_cast<v1::Miss::Reason>(number)));
    if (code.ends_with("_changed")) continue;
    Misses misses;
    add_miss(misses, "nvcc", "k.cu", 1, code.c_str());
    EXPECT_FALSE(contains(cause_lines(misses, two_tools()).at(0), "not known")) << code;
  }
}

using BaseDir = InFolder;

TEST_F(BaseDir, MakesOnlyThePathsUnderItRelative) {
  write("base/src/k.cu", "");
  write("base/build/log", "");
  write("base-2/k.cu", "");
  const ProgramPaths paths(folder() / "base");
  const auto relative = [&](const fs::path& path) {
    return paths.relative(path, folder() / "base/build");
  };
  EXPECT_EQ(relative(folder() / "base/src/k.cu"), "../src/k.cu");
  EXPECT_EQ(relative(folder() / "base-2/k.cu"), folder() / "base-2/k.cu");
  EXPECT_EQ(relative("src/k.cu"), "src/k.cu");
  EXPECT_EQ(ProgramPaths("").relative(folder() / "base", folder()), folder() / "base");
}

}  // namespace
}  // namespace kiln::cli
