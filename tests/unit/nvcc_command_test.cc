#include <gtest/gtest.h>

#include "client/tools/nvcc/nvcc.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

Invocation parsed(std::string_view line, const std::string& working_directory = "/nowhere") {
  static const ProcessTool tool{.parse = parse_command};
  const std::vector<std::string_view> words = split(line, ' ');
  Invocation invocation{
      .tool = &tool, .working_directory = working_directory, .words = {words.begin(), words.end()}};
  invocation.parse();
  return invocation;
}

TEST(NvccCommand, NamesItsFiles) {
  // The source, the output, the depfile and the depfile's target.
  for (const auto& [line, files] : std::map<std::string, std::string>{
           {"-c src/k.cu", "src/k.cu k.o  k.o"},
           {"--device-c k.cu -o=out/a.o -MD", "k.cu out/a.o out/a.d out/a.o"},
           {"--cubin k.ptx", "k.ptx k.cubin  k.o"},
           {"-ptx k.cu -odir out -MD", "k.cu out/k.ptx out/k.d out/k.o"},
           {"-c k.cu -odir out -o a.o -MT all", "k.cu a.o  out/all"},
           {"-ptx k.cu -MMD -MF deps -MT all", "k.cu k.ptx deps all"},
           {"-fatbin k.cu -MF deps", "k.cu k.fatbin  k.o"},
           {"-x cu -c k.txt --output-file a", "k.txt a  a"},
           {"-c -include a.cu -Xcompiler b.cu -D c.cu --threads 4 k.cu", "k.cu k.o  k.o"},
           {"-c k.cu -o", "k.cu k.o  k.o"}}) {
    const Invocation command = parsed(line);
    EXPECT_EQ(
        join(Words{command.source, command.output, command.depfile, command.depfile_target}, " "),
        files)
        << line;
    EXPECT_EQ(command.is_object, contains(line, "-c ")) << line;
    EXPECT_NO_THROW(command.check_command()) << line;
  }
}

TEST(NvccCommand, HasNoSourceIfItCompilesNothing) {
  for (const char* line :
       {"", "--version", "-V", "-M k.cu", "-E k.cu", "-c k.cu --dryrun", "-c", "a.o b.o -o app",
        "-dlink a.o -o k.cu", "--shared a.o -Xlinker k.c", "-x cu -c"})
    EXPECT_EQ(parsed(line).source, "") << line;
}

TEST(NvccCommand, SaysWhyItIsNotCachedAndStillNamesTheSource) {
  for (const auto& [line, reason] : std::map<std::string, std::string>{
           {"-cuda k.cu", "only -c, -cubin"},
           {"a.o k.cu -o app", "the command for k.cu has none"},
           {"-c k.cu b.cu", "several inputs: k.cu and b.cu"},
           {"-c --new-flag 5 k.cu", "the word after --new-flag"},
           {"-ptx -v k.cu", "-v asks"},
           {"-ptx k.cu -o /dev/null", "/dev/null is not a regular file"},
           {"-ptx k.cu -o -", "- is not a regular file"},
           {"-ptx k.cu -MD -MF /dev/stdout", "/dev/stdout is not a regular file"}}) {
    const Invocation command = parsed(line);
    EXPECT_EQ(command.source, "k.cu") << line;
    try {
      command.check_command();
      ADD_FAILURE() << line;
    } catch (const std::runtime_error& problem) {
      EXPECT_TRUE(contains(problem.what(), reason)) << problem.what();
    }
  }
}

TEST(NvccCommand, KeysNeitherOutputsNorWhereFoldersAre) {
  const Words key = parsed("-c a/k.cu -Ia/inc -include a/p.h -DN=1 -MD -MF x.d -o x.o").key_words;
  EXPECT_EQ(parsed("-c /b/k.cu -I /c -include=/b/p.h -DN=1 -MD -MF y.d -t4 -odir z").key_words,
            key);
  for (const char* other : {"-c a/j.cu -Ia/inc -include a/p.h -DN=1 -MD -MF x.d",
                            "-c a/k.cu -Ia -include a/p.h -DN=1 -MD -MF x.d",
                            "-c a/k.cu -Ia/in$ -include a/p.h -DN=1 -MD -MF x.d",
                            "-c a/k.cu -Ia/inc -include a/p.h -DN=2 -MD -MF x.d"})
    EXPECT_NE(parsed(other).key_words, key) << other;
}

TEST(NvccCommand, NamesOptionsWithoutTheirValues) {
  for (const auto& [option, name] :
       std::map<std::string, std::string>{{"-DTILE=64", "-DTILE"},
                                          {"-D TILE=64", "-DTILE"},
                                          {"--define-macro=F(x)=x", "-DF"},
                                          {"-UOLD", "-UOLD"},
                                          {"-O3", "-O"},
                                          {"-Iprivate", "-I"},
                                          {"-Lprivate", "-L"},
                                          {"-lprivate", "-l"},
                                          {"-lineinfo", "-lineinfo"},
                                          {"-std=c++17", "-std"},
                                          {"-t4", "-t"},
                                          {"-Xcompiler -fPIC", "-Xcompiler"},
                                          {"-Wl,-rpath,/private", "-Wl"},
                                          {"-arch sm_90", "-arch"},
                                          {"--new=private", "--new"},
                                          {"--use_fast_math", "--use_fast_math"}}) {
    const Argument argument = parsed(option + " -c k.cu").arguments.at(0);
    EXPECT_EQ(argument.name, name);
    EXPECT_EQ(argument.role == Argument::kGpu, name == "-arch");
  }
}

TEST(NvccCommand, UnderBaseDirHasRelativePathsAndItsDepfileDoesNot) {
  const ScopedPath root(fs::canonical(make_private_folder()));
  const auto rooted = [&](std::string_view text) {
    return replace_all(text, "@", root.path().native());
  };
  fs::create_directory(root.path() / "build");
  write_file(root.path() / "build/flags", rooted("-I\"@/my inc\" -isystem=/usr/x\n"));
  Invocation command = parsed(rooted("-c -optf flags @/k.cu -DP=@"), rooted("@/build"));
  inline_include_options(command);
  apply_base_dir(cli::ProgramPaths(root.path()), command);
  EXPECT_EQ(join(command.words, ","), rooted("-c,-I,../my inc,-isystem,/usr/x,../k.cu,-DP=@"));
  EXPECT_EQ(
      with_given_paths("../k.o : ../k.cu \\\n  ../my\\ inc/a.h /usr/b.h\n\n../c.h:\n", command),
      rooted("../k.o : @/k.cu \\\n  @/my\\ inc/a.h /usr/b.h\n\n@/c.h:\n"));
}

}  // namespace
}  // namespace kiln::nvcc
