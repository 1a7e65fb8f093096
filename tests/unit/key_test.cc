#include <random>

#include "tests/unit/support.h"

namespace kiln {
namespace {

struct Inputs {
  Inputs() {
    program.set_source("source");
    program.set_name("src/k.cu");
    program.set_working_directory("/home/a");
    program.add_options("-I/home/a/include");
    add_header("h.h", "text");
  }
  void add_header(const std::string& name, const std::string& text) {
    v1::Header& header = *program.add_headers();
    header.set_name(name);
    header.set_text(text);
  }
  std::string key() const { return make_plan(program, target, kind, strict, toolchain, {}).key; }

  v1::Program program;
  Target target{.sm = 90};
  v1::OutputKind kind = v1::CUBIN;
  bool strict = false;
  ToolchainInfo toolchain = imaginary_toolchain();
};

using Change = std::function<void(Inputs&)>;

bool changes_key(
    const Change& change, const Change& setting = [](Inputs&) {}) {
  Inputs inputs;
  setting(inputs);
  const std::string before = inputs.key();
  change(inputs);
  return inputs.key() != before;
}

TEST(Key, CoversTheSource) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.set_source("source "); }));
}
TEST(Key, CoversTheTarget) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.target.sm = 80; }));
}
TEST(Key, CoversTheTargetsSuffix) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.target.suffix = 'a'; }));
}
TEST(Key, CoversOptions) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.add_options("-DA"); }));
}
TEST(Key, CoversNameExpressions) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.add_name_expressions("k<1>"); }));
}
TEST(Key, CoversTheBaseName) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.set_name("src/j.cu"); }));
}
TEST(Key, CoversTheMode) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.strict = true; }));
}
TEST(Key, CoversTheToolchainsBuildIds) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.toolchain.installation.id = "4567"; }));
}
TEST(Key, CoversTheToolchainsBanner) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.toolchain.banner = "V13.0.89"; }));
}
TEST(Key, CoversAHeadersName) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.mutable_headers(0)->set_name("g.h"); }));
}
TEST(Key, CoversAHeadersText) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.program.mutable_headers(0)->set_text(""); }));
}

TEST(Key, CoversTheOutputKind) {
  EXPECT_TRUE(changes_key([](Inputs& in) { in.kind = v1::PTX; }));
  EXPECT_TRUE(changes_key([](Inputs& in) { in.kind = v1::LTO_IR; }));
}

TEST(Key, CoversFoldersOnlyWhereTheOutputHoldsThem) {
  for (const Change& move :
       std::vector<Change>{[](Inputs& in) { in.program.set_working_directory("/home/b"); },
                           [](Inputs& in) { in.program.set_name("/tmp/other/k.cu"); },
                           [](Inputs& in) { in.program.set_options(0, "-I/opt/include"); }}) {
    for (const bool strict : {false, true}) {
      EXPECT_FALSE(changes_key(move, [&](Inputs& in) { in.strict = strict; }));
      for (const char* option : {"-lineinfo", "-G"}) {
        EXPECT_TRUE(changes_key(move, [&](Inputs& in) {
          in.strict = strict;
          in.program.add_options(option);
        }));
      }
    }
  }
}

TEST(Key, IgnoresWhatCannotMatter) {
  EXPECT_FALSE(changes_key([](Inputs& in) { in.program.add_options("-O3"); }));
  EXPECT_FALSE(changes_key([](Inputs& in) { in.program.set_source_data("\xEF\xBB\xBFsource"); }));
  EXPECT_FALSE(changes_key([](Inputs& in) { in.toolchain.include_folders = {"/elsewhere"}; }));
  EXPECT_FALSE(changes_key([](Inputs& in) { in.program.mutable_headers()->SwapElements(0, 1); },
                           [](Inputs& in) { in.add_header("g.h", ""); }));
}

// Pieces are drawn from so few letters that many inputs differ only in where one field ends.
TEST(KeyProperties, TwoInputsShareAKeyExactlyWhenTheyAreEqual) {
  std::mt19937 random(3);
  const auto piece = [&] { return std::string(random() % 3, "ab"[random() % 2]); };
  std::map<std::string, std::string> inputs_by_key;
  std::map<std::string, std::string> keys_by_input;
  for (int round = 0; round < 20000; ++round) {
    Inputs inputs;
    inputs.program.set_source(piece());
    inputs.program.set_name("k" + piece());
    if (random() % 2 == 0) inputs.add_header("z" + piece(), piece());
    for (auto left = random() % 3; left > 0; --left) inputs.program.add_name_expressions(piece());
    const std::string serialised = inputs.program.SerializeAsString();
    const std::string key = inputs.key();
    ASSERT_EQ(inputs_by_key.try_emplace(key, serialised).first->second, serialised);
    ASSERT_EQ(keys_by_input.try_emplace(serialised, key).first->second, key);
  }
  EXPECT_GT(inputs_by_key.size(), 5000U);
}

}  // namespace
}  // namespace kiln
