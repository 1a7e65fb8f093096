// Every kernel in kernels/, against a reference on the CPU.
#include "common/base/text.h"
#include "tests/gpu/gpu_test.h"
#include "tests/gpu/reference.h"

namespace kiln {
namespace {

template <class Actual>
void expect_close(const Actual& actual, const Numbers& expected, double tolerance,
                  const char* what) {
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  ASSERT_GT(largest, 0) << what;
  for (size_t i = 0; i < expected.size(); ++i)
    ASSERT_NEAR(actual.at(i), expected[i], tolerance * largest) << what << "[" << i << "]";
}

v1::Launch launch_of(const v1::Dim3& grid, uint32_t threads,
                     const std::string& shared_symbol = "") {
  v1::Launch launch;
  *launch.mutable_grid() = grid;
  *launch.mutable_block() = make_dim3(threads);
  if (!shared_symbol.empty()) launch.set_dynamic_shared_symbol(shared_symbol);
  return launch;
}

uint32_t tiles(size_t size, size_t tile) { return static_cast<uint32_t>((size + tile - 1) / tile); }

struct TriangleReference {
  TriangleReference(const Numbers& q, const Numbers& k, const Numbers& v, const Numbers& bias,
                    const Numbers& d_out, size_t n, size_t head, double scale)
      : out(q.size()), d_q(q.size()), d_k(q.size()), d_v(q.size()), d_bias(bias.size()) {
    for (size_t query = 0; query < q.size() / head; ++query) {
      const size_t at = query * head;
      const size_t keys = query / n * n * head;
      const size_t pairs = (query / (n * n) * n + query % n) * n;
      const Numbers weights =
          attend(&q[at], &k[keys], &v[keys], Numbers(&bias[pairs], &bias[pairs] + n), head, scale,
                 &out[at]);
      for (size_t m = 0; m < n; ++m) {
        const size_t key = keys + m * head;
        const double d_score =
            weights[m] * (dot(&d_out[at], &v[key], head) - dot(&d_out[at], &out[at], head));
        d_bias[pairs + m] += d_score;
        for (size_t d = 0; d < head; ++d) {
          d_q[at + d] += scale * d_score * k[key + d];
          d_k[key + d] += scale * d_score * q[at + d];
          d_v[key + d] += weights[m] * d_out[at + d];
        }
      }
    }
  }

  Numbers out, d_q, d_k, d_v, d_bias;
};

// The head size and the tile.
class Triangle : public GpuTest, public testing::WithParamInterface<std::tuple<size_t, size_t>> {};

TEST_P(Triangle, BothPassesMatch) {
  const auto [head, tile] = GetParam();
  constexpr size_t kSide = 70;
  constexpr size_t kHeads = 2;
  const size_t count = kHeads * kSide * kSide * head;
  const auto scale = static_cast<float>(1 / std::sqrt(head));
  const Module module = load(example(
      "triangle_attention.cu", {fmt::format("-DHEAD={}", head), fmt::format("-DTILE={}", tile)}));
  const v1::Dim3 grid = make_dim3(tiles(kSide, tile), kSide, kHeads);
  const v1::Launch backward = launch_of(grid, 256, "backward_shared_bytes");
  if (module.kernel("backward").check(backward).has_error())
    GTEST_SKIP() << "this tile does not fit " << device_.name();

  std::mt19937 random(1);
  const auto draw = [&](size_t size) { return kHalf.random<uint16_t>(size, random); };
  const DeviceArray q(draw(count)), k(draw(count)), v(draw(count)), d_out(draw(count));
  const Numbers bias_values = kHalf.decode(draw(count / head));
  const DeviceArray bias(std::vector<float>(bias_values.begin(), bias_values.end()));
  const DeviceArray<uint16_t> out(count);
  const DeviceArray<float> log_sums(count / head), d_q(count), d_k(count), d_v(count),
      d_bias(count / head);
  module.kernel("forward").launch(launch_of(grid, 256, "forward_shared_bytes"), {}, q.pointer(),
                                  k.pointer(), v.pointer(), bias.pointer(), out.pointer(),
                                  log_sums.pointer(), int{kSide}, scale);
  module.kernel("backward")
      .launch(backward, {}, q.pointer(), k.pointer(), v.pointer(), bias.pointer(), out.pointer(),
              log_sums.pointer(), d_out.pointer(), d_q.pointer(), d_k.pointer(), d_v.pointer(),
              d_bias.pointer(), int{kSide}, scale);

  const TriangleReference expected(kHalf.decode(q.read()), kHalf.decode(k.read()),
                                   kHalf.decode(v.read()), bias_values, kHalf.decode(d_out.read()),
                                   kSide, head, scale);
  expect_close(kHalf.decode(out.read()), expected.out, 2e-3, "out");
  expect_close(d_q.read(), expected.d_q, 2e-3, "d_q");
  expect_close(d_k.read(), expected.d_k, 2e-3, "d_k");
  expect_close(d_v.read(), expected.d_v, 2e-3, "d_v");
  expect_close(d_bias.read(), expected.d_bias, 2e-3, "d_bias");
}

INSTANTIATE_TEST_SUITE_P(Examples, Triangle,
                         testing::Combine(testing::Values(32, 64, 128), testing::Values(32, 64)));

class Fp8Matmul : public GpuTest, public testing::WithParamInterface<std::string> {};

TEST_P(Fp8Matmul, Matches) {
  const double capability = std::stod(device_.compute_capability());
  if (GetParam() == "wgmma" ? capability != 9.0 : capability < 8.9)
    GTEST_SKIP() << "this variant is not for " << device_.name();
  constexpr size_t kM = 150, kN = 70, kK = 200;
  std::mt19937 random(2);
  const DeviceArray a(kE4m3.random<uint8_t>(kM * kK, random)),
      b(kE4m3.random<uint8_t>(kN * kK, random));
  const Numbers scales = kHalf.decode(kHalf.random<uint16_t>(kM + kN, random));
  const DeviceArray all_scales(std::vector<float>(scales.begin(), scales.end()));
  const DeviceArray<uint16_t> out(kM * kN);
  load(example("fp8_matmul_" + GetParam() + ".cu"))
      .kernel()
      .launch(launch_of(make_dim3(tiles(kN, 32), tiles(kM, 64)), 128), {}, a.pointer(), b.pointer(),
              all_scales.pointer(), all_scales.pointer() + kM, out.pointer(), int{kM}, int{kN},
              int{kK});

  const Numbers left = kE4m3.decode(a.read());
  const Numbers right = kE4m3.decode(b.read());
  Numbers expected;
  for (size_t i = 0; i < kM * kN; ++i)
    expected.push_back(scales[i / kN] * scales[kM + i % kN] *
                       dot(&left[i / kN * kK], &right[i % kN * kK], kK));
  expect_close(kBfloat.decode(out.read()), expected, 5e-3, "out");
}

INSTANTIATE_TEST_SUITE_P(Examples, Fp8Matmul, testing::Values("wgmma", "mma"));

class BlockSparse : public GpuTest, public testing::WithParamInterface<size_t> {};

TEST_P(BlockSparse, Matches) {
  constexpr size_t kLength = 300, kHead = 64, kHeads = 2;
  const size_t block = GetParam();
  const uint32_t blocks = tiles(kLength, block);
  v1::Program program = example("bsr_attention.cu");
  program.add_name_expressions(fmt::format("bsr_attention<{}>", block));
  program.add_name_expressions(fmt::format("&bsr_shared_bytes<{}>", block));
  const Kernel kernel = load(program).kernel();
  const v1::Launch launch =
      launch_of(make_dim3(blocks, kHeads), 256, fmt::format("bsr_shared_bytes<{}>", block));
  if (kernel.check(launch).has_error())
    GTEST_SKIP() << "this block does not fit " << device_.name();

  // The second block row attends to nothing.
  const auto attends = [](size_t row, size_t column) {
    return row != 1 && (row + column) % 3 != 1;
  };
  std::vector<int> starts = {0};
  std::vector<int> columns;
  for (size_t row = 0; row < blocks; ++row) {
    for (size_t column = 0; column < blocks; ++column) {
      if (attends(row, column)) columns.push_back(static_cast<int>(column));
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  std::mt19937 random(3);
  constexpr size_t kCount = kHeads * kLength * kHead;
  const auto draw = [&] { return kHalf.random<uint16_t>(kCount, random); };
  const DeviceArray q(draw()), k(draw()), v(draw()), out(draw());
  const DeviceArray device_starts(starts), device_columns(columns);
  kernel.launch(launch, {}, q.pointer(), k.pointer(), v.pointer(), device_starts.pointer(),
                device_columns.pointer(), out.pointer(), int{kLength}, 0.125F);

  const Numbers queries = kHalf.decode(q.read()), keys = kHalf.decode(k.read()),
                values = kHalf.decode(v.read());
  Numbers expected(kCount);
  for (size_t query = 0; query < kHeads * kLength; ++query) {
    Numbers mask;
    for (size_t key = 0; key < kLength; ++key)
      mask.push_back(attends(query % kLength / block, key / block) ? 0 : -HUGE_VAL);
    const size_t start = query / kLength * kLength * kHead;
    attend(&queries[query * kHead], &keys[start], &values[start], mask, kHead, 0.125,
           &expected[query * kHead]);
  }
  expect_close(kHalf.decode(out.read()), expected, 2e-3, "out");
}

INSTANTIATE_TEST_SUITE_P(Examples, BlockSparse, testing::Values(16, 64, 128));

using Histogram = GpuTest;

TEST_F(Histogram, UsesAllTheSharedMemoryThatThereIs) {
  constexpr uint32_t kBins = 70000;
  const Kernel kernel = load(example("histogram.cu")).kernel();
  v1::Launch launch = launch_of(make_dim3(8), 256);
  launch.set_dynamic_shared_max(true);
  const uint32_t bytes = kernel.check(launch).dynamic_shared_bytes();
  EXPECT_EQ(bytes, device_.compute_capability() == "9.0"
                       ? 231424
                       : device_.limits().shared_bytes_per_block_opt_in() - 1024);

  std::mt19937 random(4);
  std::vector<uint32_t> values(1000000);
  std::vector<uint32_t> expected(kBins);
  for (uint32_t& value : values) ++expected[value = static_cast<uint32_t>(random() % kBins)];
  const DeviceArray input(values);
  const DeviceArray<uint32_t> counts(kBins), spilled(1);
  const auto run = [&] {
    kernel.launch(launch, {}, input.pointer(), static_cast<int>(values.size()), counts.pointer(),
                  kBins, spilled.pointer());
  };
  run();
  EXPECT_EQ(counts.read(), expected);
  EXPECT_EQ(spilled.read()[0],
            std::ranges::count_if(values, [&](uint32_t value) { return value >= bytes / 4; }));

  launch.set_dynamic_shared_bytes(bytes + 1);
  try {
    run();
    ADD_FAILURE() << "one byte more was accepted";
  } catch (const Refusal& refusal) {
    EXPECT_EQ(refusal.error().code(), v1::SHARED_MEMORY_EXCEEDED);
  }
}

}  // namespace
}  // namespace kiln
