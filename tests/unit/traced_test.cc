#include <gtest/gtest.h>

#include "client/traced/trace.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

using enum TraceRecord::Kind;

// Has `from`/src, and `from`/src/include, in which a toolkit stays where it is.
Folders folders_in(const std::string& from) {
  Folders folders;
  folders.add_movable(from + "/src");
  folders.add_movable(from + "/src/include/");
  folders.add_fixed(from + "/src/toolkit");
  return folders;
}

TEST(Folders, MovePathsThatStandAsWords) {
  for (const auto& [text, moved] : std::map<std::string, std::string>{
           {"/a/src/k.cu(1): warning", "/b c/src/k.cu(1): warning"},
           {"in \"/a/src/include/x.h\"", "in \"/b c/src/include/x.h\""},
           {"\x1b[01m/a/src/k.cu", "\x1b[01m/b c/src/k.cu"},
           {"/a/src2/k.cu", "/a/src2/k.cu"},
           {"/other/a/src/k.cu", "/other/a/src/k.cu"},
           {"/a/src/toolkit/x.h", "/a/src/toolkit/x.h"},
           {"\0010\002 \001", "\0010\002 \001"}})
    EXPECT_EQ(folders_in("/b c").expand(folders_in("/a").portable_text(text)), moved);
}

TEST(Folders, QuoteSpacesForMake) {
  constexpr auto kMake = Folders::Quoting::kMake;
  const std::string portable = folders_in("/a b").portable_text(": /a\\ b/src/k.cu", kMake);
  EXPECT_EQ(folders_in("/c d").expand(portable, kMake), ": /c\\ d/src/k.cu");
}

TEST(Folders, GiveAPathToTheDeepest) {
  const Folders folders = folders_in("/a");
  EXPECT_EQ(folders.owner("/a/src/include/x.h")->path, "/a/src/include");
  EXPECT_EQ(folders.owner("/a/src/includes.h")->path, "/a/src");
  EXPECT_EQ(folders.owner("/a/x.h"), nullptr);
  EXPECT_EQ(folders.portable_path("/a/src/toolkit/x.h"), "/a/src/toolkit/x.h");
}

TEST(Folders, KeepANameThatToolsWouldQuote) {
  for (const char* path : {"", "/", "a//", "a$b", "a,b", "a#b", "a\"b", "a\\b", "a:b"})
    EXPECT_EQ(Folders().add_movable(path), path);
}

TEST(Folders, RefuseAPlaceholderThatTheyDoNotHave) {
  for (const char* portable : {"\0012\002/x.h", "\0010"})
    EXPECT_THROW(folders_in("/a").expand(portable), std::runtime_error);
}

std::string trace_record(TraceRecord::Kind kind, std::string_view text, int32_t process = 1,
                         FileStamp stamp = {}) {
  const TraceRecord head{kind, process, text.size(), stamp, 0};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head).append(text);
}

TEST(TraceReader, GivesEachEventItsProgramAndLeavesOutTheScratchFolder) {
  const Trace trace = parse_trace(
      trace_record(kStarted, "/bin/tool") + trace_record(kStarted, "/bin/sh", 2) +
          trace_record(kStarted, "/bin/gcc", 2) + trace_record(kOpened, "/scratch/a.ii", 2) +
          trace_record(kOpened, "/scratch2/a.h", 2) + trace_record(kVariable, "HOME"),
      "/scratch");
  Words seen;
  for (const Event& event : trace.events) seen.push_back(event.program + ":" + event.text);
  EXPECT_EQ(join(seen, " "), "tool:/bin/tool sh:/bin/sh gcc:/bin/gcc gcc:/scratch2/a.h tool:HOME");
}

TEST(TraceReader, RefusesWhatIsNotWhole) {
  const std::string whole = trace_record(kStarted, "/bin/tool");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(parse_trace(whole.substr(0, size), "/scratch"), std::runtime_error) << size;
  EXPECT_THROW(parse_trace(whole + trace_record(kWriteFailed, ""), "/scratch"), std::runtime_error);
}

TEST(TraceReader, SaysWhyACompileCannotBeCached) {
  const ProcessTool tool{.helpers = {"../libexec/helper"}};
  Invocation invocation{.tool = &tool, .driver = "tool", .working_directory = "/nowhere"};
  invocation.is_object = true;
  const std::string start =
      trace_record(kStarted, "/bin/tool") + trace_record(kStarted, "/lib/cc1plus", 2, {S_IFREG, 7});
  for (const auto& [records, reason] : std::map<std::string, std::string>{
           {trace_record(kStarted, "/libexec/helper", 3), ""},
           {trace_record(kStarted, "/bin/aarch64-linux-gnu-g++-12", 3), ""},
           {trace_record(kStarted, "/bin/clang-19", 3), ""},
           {trace_record(kStarted, "/bin/x86_64-linux-gnu-ld.gold", 3), ""},
           {trace_record(kStarted, "/bin/gcc-ar-12", 3), "it runs gcc-ar-12,"},
           {trace_record(kExecuted, "/lib/cc1plus", 1, {S_IFREG, 7}), ""},
           {trace_record(kExecuted, "g++", 1, {S_IFREG, 8}), "g++ is neither a shell script"},
           {trace_record(kExecuted, "g++", 1, {S_IFREG, 8}) + trace_record(kStarted, "/bin/sh", 3) +
                trace_record(kOpened, "g++", 3, {S_IFREG, 8}),
            ""},
           {trace_record(kOpened, "pipe.h", 2, {S_IFIFO}), "pipe.h is not a regular file"},
           {trace_record(kOpened, "/proc/self/fd/3", 2, {S_IFREG}), "/proc/self/fd/3 is not"},
           {trace_record(kOpened, "/proc/cpuinfo", 2, {S_IFREG}), ""},
           {trace_record(kArgument, "-gsplit-dwarf", 2), "-gsplit-dwarf makes"},
           {trace_record(kDriverOptions, "'-O2' '-flto=auto'", 2),
            "the host compiler is given -flto"},
           {trace_record(kLocalTime, "", 1), ""},
           {trace_record(kLocalTime, "", 2), "it uses __DATE__"},
           {trace_record(kLeftFolder, "..", 2), "cc1plus left"}}) {
    const std::string why = why_uncacheable(parse_trace(start + records, "/scratch"), invocation);
    EXPECT_TRUE(why.starts_with(reason) && why.empty() == reason.empty()) << reason << ": " << why;
  }
}

}  // namespace
}  // namespace kiln::traced
