// Runs the C++ example of docs/guides/call-the-service.md, which the build copies from that page.
#include <unistd.h>

#include "common/base/files.h"
#include "tests/gpu/gpu_test.h"

namespace kiln {
namespace {

class Manual : public GpuTest {};

TEST_F(Manual, TheGuidesExampleLaunches) {
  const fs::path folder = testing::TempDir() + "kiln-manual-" + std::to_string(::getpid());
  fs::create_directory(folder);
  const fs::path before = fs::current_path();
  fs::current_path(folder);
  write_file("scale.cu", R"(extern "C" __global__ void scale(float* x, float factor, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= factor;
  })");
  const DeviceArray<float> x(std::vector<float>(1000, 1));
  float* const device_pointer = x.pointer();
  CUstream_st* const stream = nullptr;
#include "tests/gpu/guides_example.inc"
  EXPECT_EQ(x.read(), std::vector<float>(1000, 2.5));
  fs::current_path(before);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace kiln
