#include "tests/gpu/gpu_test.h"

namespace kiln {

void GpuTest::SetUp() {
  try {
    device_ = native_device();
  } catch (const Refusal& refusal) {
    GTEST_SKIP() << refusal.error().message();
  }
  void* context = nullptr;
  ASSERT_EQ(call_driver("cuDevicePrimaryCtxRetain", &context, 0), 0);
  ASSERT_EQ(call_driver("cuCtxSetCurrent", context), 0);
}

Module GpuTest::load(const v1::Program& program) {
  v1::CompileRequest request;
  *request.mutable_program() = program;
  request.add_targets("native");
  return Module(artifact_or_throw(client_.compile(request).results(0)));
}

v1::Program GpuTest::example(const std::string& file, const std::vector<std::string>& options) {
  // The tests may be run on a machine other than the one that built them.
  const std::filesystem::path root = std::filesystem::exists("kernels") ? "." : KILN_SOURCE_DIR;
  v1::Program program = program_from_file(root / "kernels" / file);
  program.mutable_options()->Assign(options.begin(), options.end());
  return program;
}

}  // namespace kiln
