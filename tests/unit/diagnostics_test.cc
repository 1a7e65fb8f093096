#include "server/tools/diagnostics/log_parser.h"

#include "server/tools/nvrtc/failure.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

using namespace std::string_literals;

v1::Error failure_of(const std::string& source, const std::string& target) {
  const NvrtcOutput output = compile_directly(default_nvrtc(), source, {"-arch=" + target});
  return explain_failure(output.result, parse_log(output.log), target);
}

std::string kernel_with(const std::string& instruction) {
  return "__global__ void k() { asm volatile(\"" + instruction + "\"); asm volatile(\"" +
         instruction + "\"); }";
}

TEST(Log, GivesFileLineSeverityNumberAndContext) {
  const auto diagnostics = parse_log(
      "dir (1)/k.cu(12): warning #177-D: variable \"u\" was declared but never referenced\n  int "
      "u;\n      ^\n\n"
      "Remark: The warnings can be suppressed with \"-diag-suppress <warning-number>\"\n\n"
      "At end of source: error: expected a \";\"\n\n1 error detected in the compilation of "
      "\"k.cu\".\n");
  ASSERT_EQ(diagnostics.size(), 2U);
  EXPECT_EQ(diagnostics[0].file(), "dir (1)/k.cu");
  EXPECT_EQ(diagnostics[0].line(), 12U);
  EXPECT_EQ(diagnostics[0].number(), 177U);
  EXPECT_EQ(diagnostics[0].severity(), v1::Diagnostic::WARNING);
  EXPECT_EQ(diagnostics[0].context(), "  int u;\n      ^");
  EXPECT_EQ(diagnostics[1].severity(), v1::Diagnostic::ERROR);
  EXPECT_EQ(diagnostics[1].message(), "expected a \";\"");
}

TEST(Log, LosesNothingAfterANulOrInvalidUtf8) {
  const auto diagnostics = parse_log("ptxas warning : caf\xE9\n\0ptxas error   : second\n\0\0"s);
  ASSERT_EQ(diagnostics.size(), 2U);
  EXPECT_EQ(diagnostics[0].message(), "caf\uFFFD");
  EXPECT_EQ(diagnostics[1].message(), "second");
}

TEST(Failure, AMessageFromTheSourceMayHaveALoneQuote) {
  const v1::Error error = failure_of("#error x\" is ambiguous\n", "sm_80");
  EXPECT_EQ(error.code(), v1::COMPILE_FAILED);
}

TEST(Failure, WgmmaIsNamedOnceWithTheTargetThatHasIt) {
  for (const char* target : {"sm_90", "sm_100a"}) {
    const v1::Error error = failure_of(kernel_with("wgmma.fence.sync.aligned;"), target);
    EXPECT_EQ(error.code(), v1::UNSUPPORTED_FEATURE);
    EXPECT_THAT(error.names(), testing::ElementsAre("wgmma.fence"));
    EXPECT_THAT(error.fits_on(), testing::ElementsAre("sm_90a"));
  }
}

TEST(Failure, EveryOfferedTargetCompilesTheFeature) {
  for (const std::string& source :
       {kernel_with("barrier.cluster.arrive;"), kernel_with("cp.async.commit_group;"),
        kernel_with("tcgen05.fence::before_thread_sync;"),
        kernel_with("setmaxnreg.dec.sync.aligned.u32 40;"),
        "__global__ void __cluster_dims__(2, 1, 1) k() {}"s}) {
    const v1::Error error = failure_of(source, "sm_75");
    EXPECT_EQ(error.code(), v1::UNSUPPORTED_FEATURE) << source;
    EXPECT_FALSE(error.fits_on().empty()) << source;
    for (const std::string& target : error.fits_on()) {
      EXPECT_EQ(compile_directly(default_nvrtc(), source, {"-arch=" + target}).result, 0)
          << source << target;
    }
  }
}

TEST(Failure, TooMuchStaticSharedMemoryAdvisesDynamicOrTheSpecificTarget) {
  const auto source = [](int bytes) {
    return fmt::format("__global__ void k(int i) {{ __shared__ volatile char s[{}]; s[i] = 1; }}",
                       bytes);
  };
  const v1::Error error = failure_of(source(51584), "sm_90");
  EXPECT_EQ(error.code(), v1::SHARED_MEMORY_EXCEEDED);
  EXPECT_EQ(error.required(), 51584U);
  EXPECT_EQ(error.limit(), 49152U);
  EXPECT_THAT(describe(error), AllOf(testing::HasSubstr("dynamic"), testing::HasSubstr("sm_90a")));
  const v1::Error past_all = failure_of(source(232449), "sm_90a");
  EXPECT_EQ(past_all.required(), 232449U);
  EXPECT_EQ(past_all.limit(), 232448U);
}

TEST(Failure, AnErrorBeforeAnAssertionIsTheCause) {
  EXPECT_EQ(failure_of("static_assert(false, \"no\");", "sm_80").code(), v1::CONSTRAINT_VIOLATED);
  EXPECT_EQ(failure_of("oops;\nstatic_assert(false, \"no\");", "sm_80").code(), v1::COMPILE_FAILED);
}

}  // namespace
}  // namespace kiln
