#include <random>

#include "server/tools/nvrtc/normalise.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

using Arguments = std::vector<std::string>;

Arguments normalised(const Arguments& arguments, size_t* dropped = nullptr) {
  std::vector<v1::Diagnostic> notes;
  Arguments result;
  for (const Option& option : normalise_options(parse_options(arguments), {.sm = 90}, 13000, notes))
    result.push_back(option.arguments.at(0));
  if (dropped != nullptr) *dropped = notes.size();
  return result;
}

// Each group has the spellings of one option. No two groups set the same thing.
const std::vector<std::vector<Arguments>> kSpellings = {
    {{"-DA=1"},
     {"-D", "A=1"},
     {"--define-macro=A=1"},
     {"--define-macro", "A=1"},
     {"-D A=1"},
     {"-D=A=1"}},
    {{"-DB=two words"}, {"-D", "B=two words"}},
    {{"-UC"}, {"-U", "C"}, {"--undefine-macro=C"}},
    {{"-I/x y"}, {"-I", "/x y"}, {"--include-path=/x y"}, {"-I=/x y"}},
    {{"-std=c++20"}, {"-std", "c++20"}, {"-std c++20"}, {"--std", "c++20"}, {"-std=gnu++2a"}},
    {{"--use_fast_math"}, {"-use_fast_math"}, {"--use-fast-math"}},
    {{"-rdc"}, {"-rdc=true"}, {"-rdc", "true"}, {"--relocatable-device-code=true"}},
    {{"-Xptxas=-v"},
     {"-Xptxas", "-v"},
     {"-Xptxas -v"},
     {"--ptxas-options=-v"},
     {"--ptxas-options", "-v"}},
    {{"-maxrregcount=64"}, {"--maxrregcount", "64"}},
    {{"-diag-suppress=177"}, {"-Xcudafe", "--diag_suppress=177"}},
};

const std::vector<Arguments> kMeaningless = {{"-O3"},
                                             {"-O", "2"},
                                             {"--expt-relaxed-constexpr"},
                                             {"-Xcompiler", "-fPIC"},
                                             {"-Xcompiler=-Wall,-O2"},
                                             {"-Xcompiler -O3 -g"},
                                             {"--compiler-options", "-fPIC"},
                                             {"-g"},
                                             {"-ccbin", "g++"},
                                             {"-lcuda"},
                                             {"-L", "/lib"},
                                             {"-m64"},
                                             {"-Wall"},
                                             {"-Wno-deprecated-gpu-targets"},
                                             {"-Werror", "all-warnings"},
                                             {"-x", "cu"},
                                             {"--threads", "4"},
                                             {"-o", "out.cubin"},
                                             {"-gencode", "arch=compute_90,code=sm_90"},
                                             {"-arch=native"},
                                             {"--default-stream", "legacy"}};

TEST(Options, NvccsOwnAreDroppedWithOneWarningEach) {
  for (const Arguments& arguments : kMeaningless) {
    size_t dropped = 0;
    EXPECT_EQ(normalised(arguments, &dropped), Arguments{}) << arguments[0];
    EXPECT_EQ(dropped, 1U) << arguments[0];
  }
}

TEST(Options, ListsForPtxasAreSplit) {
  EXPECT_EQ(normalised({"-Xptxas=-v,-warn-spills", "-Xptxas", "--opt-level 2"}),
            (Arguments{"--ptxas-options=-v", "--ptxas-options=-warn-spills",
                       "--ptxas-options=--opt-level=2"}));
}

TEST(Options, SystemFoldersComeAfterTheOthers) {
  EXPECT_EQ(normalised({"-isystem", "/s", "-I/b", "-I/a"}), (Arguments{"-I/b", "-I/a", "-I/s"}));
}

TEST(Options, NoneThatTouchesAFileOrTheTargetGetsThrough) {
  for (const Arguments& arguments : std::vector<Arguments>{{"--pch"},
                                                           {"--create-pch=/f"},
                                                           {"--use-pch=/f"},
                                                           {"--pch-dir=/f"},
                                                           {"--time=/f"},
                                                           {"--fdevice-time-trace=/f"},
                                                           {"-Xptxas=--options-file=/f"},
                                                           {"-Xptxas", "-optf /f"},
                                                           {"-Xptxas=/f"},
                                                           {"-Xptxas=-v,/f"},
                                                           {"-Xptxas=-arch=sm_100"},
                                                           {"-Xptxas=--version"},
                                                           {"-Xptxas=-O=2\t/f"},
                                                           {"-Xcudafe=--list=/f"},
                                                           {"-Xcudafe", "--error_output=/f"},
                                                           {"--options-file", "/f"},
                                                           {"-maxrregcount=32 --time=/f"},
                                                           {"-O3 -DHIDDEN"},
                                                           {"-Wall -DHIDDEN"},
                                                           {"@/f"},
                                                           {"--bogus"},
                                                           {"-D"},
                                                           {std::string("-DA\0B", 5)}}) {
    const v1::Error error = refusal_of([&] { normalised(arguments); });
    EXPECT_EQ(error.code(), v1::INVALID_OPTION) << arguments[0];
    EXPECT_EQ(error.fixes_size(), 1);
    EXPECT_EQ(refusal_of([&] { check_allowed(parse_options(arguments), 13000); }).code(),
              v1::INVALID_OPTION)
        << arguments[0];
  }
}

TEST(Options, AnArchitectureMustAgreeWithTheTarget) {
  EXPECT_EQ(normalised({"-arch=sm_90", "--gpu-architecture", "compute_90"}), Arguments{});
  for (const char* option :
       {"-arch=sm_80", "-arch=sm_90a", "-gencode=arch=compute_80,code=sm_80"}) {
    EXPECT_THAT(refusal_of([&] { normalised({option}); }).message(),
                AllOf(testing::HasSubstr(option), testing::EndsWith("target sm_90")));
  }
}

TEST(OptionProperties, SpellingAndNoiseDoNotMatterAndNormalisingTwiceChangesNothing) {
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<Arguments>& choices) {
    return choices[random() % choices.size()];
  };
  for (int round = 0; round < 2000; ++round) {
    Arguments plain;
    Arguments varied;
    for (const std::vector<Arguments>& group : kSpellings) {
      if (random() % 2 == 0) continue;
      plain.push_back(group[0][0]);
      for (const std::string& argument : pick(group)) varied.push_back(argument);
      for (const std::string& argument : random() % 3 == 0 ? pick(kMeaningless) : Arguments{})
        varied.push_back(argument);
    }
    ASSERT_EQ(normalised(varied), normalised(plain)) << join(varied, " | ");
    ASSERT_EQ(normalised(normalised(varied)), normalised(varied));
  }
}

TEST(OptionProperties, MacrosAreReorderedOnlyAcrossNames) {
  std::mt19937 random(2);
  const auto by_name = [](const Arguments& arguments) {
    std::map<char, Arguments> grouped;
    for (const std::string& argument : arguments) grouped[argument[2]].push_back(argument);
    return grouped;
  };
  for (int round = 0; round < 2000; ++round) {
    Arguments first;
    for (int i = 0; i < 5; ++i) {
      const char name = static_cast<char>('A' + random() % 3);
      first.push_back(random() % 4 == 0 ? fmt::format("-U{}", name)
                                        : fmt::format("-D{}={}", name, random() % 2));
    }
    Arguments second = first;
    std::shuffle(second.begin(), second.end(), random);
    ASSERT_EQ(normalised(first) == normalised(second), by_name(first) == by_name(second))
        << join(first, " ");
  }
}

TEST(GluedOptions, AValueThatWouldVanishIsRefused) {
  for (const char* name : {"-D", "-U", "-I", "-isystem"}) {
    for (const char* value : {"=", " ", "= "}) {
      EXPECT_EQ(refusal_of([&] {
                  normalised({name, value});
                }).code(),
                v1::INVALID_OPTION)
          << name << " '" << value << "'";
    }
  }
}

}  // namespace
}  // namespace kiln
