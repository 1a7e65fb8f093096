#include "common/nvrtc/source_text.h"
#include "server/tools/nvrtc/pch/recipe.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

bool reads_clock(std::string_view text) {
  VolatileMacros mentions;
  mentions.scan(text);
  return mentions.clock();
}

TEST(SourceText, WideEncodingsBecomeUtf8) {
  using namespace std::string_literals;
  EXPECT_EQ(repair_text("\xFF\xFEx\0\x3D\xD8\x00\xDE"s), "x\U0001F600");
  EXPECT_EQ(repair_text("\0i\0f\0\xE9"s), "if\u00E9");
  EXPECT_EQ(repair_text("\xFF\xFE\0\0x\0\0\0"s), "x");
  EXPECT_EQ(repair_text("one\rtwo\r\n"), "one\ntwo\r\n");
  EXPECT_EQ(repair_text("plain\r\n"), std::nullopt);
  EXPECT_EQ(repair_text("a stray\0 byte!"s), std::nullopt);
}

TEST(VolatileMacros, TheClockIsSeenHoweverItIsSpelt) {
  for (const char* text : {"x = __DATE__;", "__TIME__", "__TI\\\nME__", "CAT(__DA, TE__)",
                           "CAT3(__, TIME, __)", "\"//\" __DATE__", "R\"(\")//)\" __DATE__",
                           "1'000 + '\"' + __TIME__[0] + '\"'", "#error don't\n__DATE__",
                           "CAT(_, _, T, I, M, E, _, _)", "#define X __T ## I ## M ## E__[0]"}) {
    EXPECT_TRUE(reads_clock(text)) << text;
  }
  for (const char* text :
       {"// __DATE__", "/* __TIME__ */", "\"__DATE__\"", "MY__DATE__", "TIME", "// x \\\n__DATE__",
        "template <class T, int M, int I, int E> f(_, _)"}) {
    EXPECT_FALSE(reads_clock(text)) << text;
  }
}

TEST(IncludePrefixes, EndAtEachInclude) {
  const std::string source =
      "// a\n#include <a>\n/* b */\n#ifdef X\n#include <b>\n#endif\n#define Y\nint x;\n#include "
      "<c>\n";
  const std::vector<IncludePrefix> prefixes = include_prefixes(source);
  ASSERT_EQ(prefixes.size(), 3U);
  EXPECT_EQ(prefixes[0].text, "#include <a>\n");
  EXPECT_EQ(prefixes[1].text, "#include <a>\n#ifdef X\n#include <b>\n#endif\n");
  EXPECT_TRUE(source.substr(prefixes[1].end).starts_with("#define Y"));
  EXPECT_TRUE(prefixes[2].text == source && prefixes[2].depends_on_name());
}

TEST(IncludePrefixes, AreOneEmptyOneWhereTheIncludeIsWithinADeclaration) {
  const std::vector<IncludePrefix> prefixes = include_prefixes("int x[] = {\n#include <a>\n};");
  ASSERT_EQ(prefixes.size(), 1U);
  EXPECT_EQ(prefixes[0].text, "");
  EXPECT_EQ(prefixes[0].end, 0U);
}

TEST(MovableMacros, AreTheSimpleOnesThatAreSetOnce) {
  EXPECT_EQ(movable_macros({"-DA=1", "-DB", "-DF(x)=x", "-DC=1", "-DC=2", "-DD=1", "-UD", "-DE=/*",
                            "-DG=\"?\?!\"", "-DH=R\"(a"}),
            (Macros{{"A", "1"}, {"B", "1"}}));
}

}  // namespace
}  // namespace kiln
