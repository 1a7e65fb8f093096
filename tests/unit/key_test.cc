#include <random>

#include "common/base/digest.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

struct PlanInputs {
  PlanInputs() {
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

using Change = std::function<void(PlanInputs&)>;

// As release 1.0 made them. If one changes, every cache that users have goes cold.
TEST(Key, IsWhatRelease1Made) {
  const auto key_after = [](const Change& change) {
    PlanInputs inputs;
    change(inputs);
    return to_hex(inputs.key());
  };
  const auto with = [](bool strict, const std::vector<std::string>& options) {
    return [=](PlanInputs& inputs) {
      inputs.strict = strict;
      inputs.program.clear_headers();
      for (const std::string& option : options) inputs.program.add_options(option);
    };
  };
  EXPECT_EQ(key_after(with(true, {"-arch=sm_90", "-DB", "-DA=1"})),
            "ec043ad2c2fba9921770d1a8024631472d55287ba076be692bc69d7842015390");
  EXPECT_EQ(key_after(with(false, {"-DB", "-DA=1", "-O3", "-Werror=all-warnings", "-Wconversion",
                                   "-Wreorder", "--use-fast-math", "-Xptxas", "-v"})),
            "beca541b68da86f75a1e18e551d12a4a23fbf33318d8eb4f404813e44a95c62f");
  EXPECT_EQ(key_after(with(false, {"-lineinfo"})),
            "cc0e0fb73f0905e524da29468fc233accf8700c682fe6071d1bac63688b563fd");
  EXPECT_EQ(key_after(with(true, {"-arch=sm_90", "-lineinfo"})),
            "dad619b0a85b3e3f84ae305d0b01fcd325056f0880ebd26d40370ca55e278080");
  EXPECT_EQ(key_after([](PlanInputs& inputs) {
              inputs.add_header("d/a.h", "other");
              inputs.program.add_name_expressions("k<1>");
            }),
            "44cf4cddf2a7fceb89aa25818f658338f87bf583140fbb1caa7a1c25bae1c496");
}

TEST(Key, IsNotRelease1sForAnNvrtcThatItGaveTheWrongHeaders) {
  PlanInputs inputs;
  const std::string before = inputs.key();
  inputs.toolchain.cuda_version = 13010;
  EXPECT_NE(inputs.key(), before);
}

bool changes_key(
    const Change& change, const Change& setting = [](PlanInputs&) {}) {
  PlanInputs inputs;
  setting(inputs);
  const std::string before = inputs.key();
  change(inputs);
  return inputs.key() != before;
}

TEST(Key, CoversTheSource) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.set_source("source "); }));
}
TEST(Key, CoversTheTarget) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.target.sm = 80; }));
}
TEST(Key, CoversTheTargetsSuffix) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.target.suffix = 'a'; }));
}
TEST(Key, CoversOptions) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.add_options("-DA"); }));
}
TEST(Key, CoversNameExpressions) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.add_name_expressions("k<1>"); }));
}
TEST(Key, CoversTheBaseName) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.set_name("src/j.cu"); }));
}
TEST(Key, CoversTheMode) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.strict = true; }));
}
TEST(Key, CoversTheToolchainsBuildIds) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.toolchain.installation.id = "4567"; }));
}
TEST(Key, CoversTheToolchainsBanner) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.toolchain.banner = "V13.0.89"; }));
}
TEST(Key, CoversAHeadersName) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.mutable_headers(0)->set_name("g.h"); }));
}
TEST(Key, CoversAHeadersText) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.program.mutable_headers(0)->set_text(""); }));
}

TEST(Key, CoversTheOutputKind) {
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.kind = v1::PTX; }));
  EXPECT_TRUE(changes_key([](PlanInputs& in) { in.kind = v1::LTO_IR; }));
}

TEST(Key, CoversFoldersOnlyWhereTheOutputHoldsThem) {
  for (const Change& move :
       std::vector<Change>{[](PlanInputs& in) { in.program.set_working_directory("/home/b"); },
                           [](PlanInputs& in) { in.program.set_name("/tmp/other/k.cu"); },
                           [](PlanInputs& in) { in.program.set_options(0, "-I/opt/include"); }}) {
    for (const bool strict : {false, true}) {
      EXPECT_FALSE(changes_key(move, [&](PlanInputs& in) { in.strict = strict; }));
      for (const char* option : {"-lineinfo", "-G"}) {
        EXPECT_TRUE(changes_key(move, [&](PlanInputs& in) {
          in.strict = strict;
          in.program.add_options(option);
        }));
      }
    }
  }
}

TEST(Key, IgnoresWhatCannotMatter) {
  EXPECT_FALSE(changes_key([](PlanInputs& in) { in.program.add_options("-O3"); }));
  EXPECT_FALSE(
      changes_key([](PlanInputs& in) { in.program.set_source_data("\xEF\xBB\xBFsource"); }));
  EXPECT_FALSE(changes_key([](PlanInputs& in) { in.toolchain.include_folders = {"/elsewhere"}; }));
  EXPECT_FALSE(changes_key([](PlanInputs& in) { in.program.mutable_headers()->SwapElements(0, 1); },
                           [](PlanInputs& in) { in.add_header("g.h", ""); }));
}

// Pieces are drawn from so few letters that many inputs differ only in where one field ends.
TEST(KeyProperties, TwoInputsShareAKeyExactlyWhenTheyAreEqual) {
  std::mt19937 random(3);
  const auto piece = [&] { return std::string(random() % 3, "ab"[random() % 2]); };
  std::map<std::string, std::string> inputs_by_key;
  std::map<std::string, std::string> keys_by_input;
  for (int round = 0; round < 20000; ++round) {
    PlanInputs inputs;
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
