// Random launches of kernels with attributes that the recorded oracle lacks. Each verdict is
// compared with what the live driver does.
#include <random>

#include "client/sdk/cpp/driver.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "tests/gpu/gpu_test.h"

namespace kiln {
namespace {

class DriverAgreement : public GpuTest {
 protected:
  static v1::Launch random_launch(std::mt19937& random) {
    const auto pick = [&](const std::vector<uint32_t>& choices) {
      return choices[random() % choices.size()];
    };
    v1::Launch launch;
    *launch.mutable_grid() =
        make_dim3(pick({1, 2, 3, 4, 16, 48, 132, 264, 4096, 8448}), pick({1, 1, 1, 2}));
    *launch.mutable_block() = make_dim3(pick({1, 64, 64, 128, 256, 1024}), pick({1, 1, 2}));
    if (random() % 2 == 0)
      *launch.mutable_cluster() = make_dim3(pick({1, 2, 2, 3, 4, 8, 16, 32}), pick({1, 1, 1, 2}));
    launch.set_dynamic_shared_bytes(pick({0, 0, 49152, 120000, 232448, 232449}));
    launch.set_cooperative(random() % 4 == 0);
    return launch;
  }

  static int launch_unchecked(CUfunc_st* function, const v1::Launch& launch) {
    std::vector<cuda::LaunchAttribute> attributes;
    const Dims cluster = dims_of(launch.cluster());
    if (launch.has_cluster())
      attributes.push_back(
          {cuda::LaunchAttribute::kClusterDimension, {cluster[0], cluster[1], cluster[2]}});
    if (launch.cooperative()) attributes.push_back({cuda::LaunchAttribute::kCooperative, {1}});
    call_driver("cuFuncSetAttribute", function, cuda::kNonPortableClusterSizeAllowed, 1);
    const int opted_in =
        call_driver("cuFuncSetAttribute", function, cuda::kMaxDynamicSharedSizeBytes,
                    static_cast<int>(launch.dynamic_shared_bytes()));
    const cuda::LaunchConfig config{dims_of(launch.grid()),
                                    dims_of(launch.block()),
                                    launch.dynamic_shared_bytes(),
                                    nullptr,
                                    attributes.data(),
                                    static_cast<uint32_t>(attributes.size())};
    return opted_in != 0 ? opted_in
                         : cuda::driver().cuLaunchKernelEx(&config, function, nullptr, nullptr);
  }
};

TEST_F(DriverAgreement, TheTableHasTheLimitsThatTheDriverReports) {
  EXPECT_EQ(device_.limits().DebugString(),
            device_named(device_.compute_capability()).limits().DebugString());
}

TEST_F(DriverAgreement, OnClustersAndRequiredBlocks) {
  if (device_.limits().blocks_per_cluster() == 0)
    GTEST_SKIP() << device_.name() << " has no clusters";
  std::mt19937 random(5);
  for (const char* attribute :
       {"", "__cluster_dims__()", "__cluster_dims__(2, 1, 1)", "__cluster_dims__(16, 1, 1)",
        "__launch_bounds__(256, 1, 4)", "__block_size__((64, 1, 1))",
        "__block_size__((64, 2, 1), (2, 1, 1))"}) {
    v1::Program program;
    program.set_source(fmt::format("extern \"C\" __global__ void {} k() {{}}", attribute));
    const Kernel kernel = load(program).kernel();
    CUfunc_st* function = kernel.function();
    int disagreements = 0;
    for (int round = 0; round < 1000 && disagreements < 12; ++round) {
      const v1::Launch launch = random_launch(random);
      const v1::Verdict verdict = kernel.check(launch);
      const int result = launch_unchecked(function, launch);
      if (verdict.status() == v1::Verdict::NOT_CHECKED || verdict.has_error() == (result != 0))
        continue;
      ++disagreements;
      ADD_FAILURE() << attribute << " " << launch.ShortDebugString() << ": driver " << result
                    << ", Kiln: " << verdict.error().message();
    }
    EXPECT_EQ(call_driver("cuCtxSynchronize"), 0) << attribute;
  }
}

TEST_F(DriverAgreement, FurtherAttributesAndTheRawHandleWork) {
  v1::Program program;
  program.set_source("extern \"C\" __global__ void k(int* out) { *out = 7; }");
  const Kernel kernel = load(program).kernel();
  const DeviceArray<int> out(1);
  constexpr int kPriority = 8;
  const cuda::LaunchAttribute priority{kPriority, {0}};
  kernel.launch({},
                {.attributes = reinterpret_cast<const CUlaunchAttribute_st*>(&priority),
                 .attribute_count = 1},
                out.pointer());
  EXPECT_EQ(out.read()[0], 7);

  constexpr int kNumRegisters = 4;
  int registers = 0;
  EXPECT_EQ(call_driver("cuFuncGetAttribute", &registers, kNumRegisters, kernel.function()), 0);
  EXPECT_EQ(static_cast<uint32_t>(registers), kernel.resources().registers());
}

}  // namespace
}  // namespace kiln
