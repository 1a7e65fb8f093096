// A CUB kernel with a user's operator, linked by LTO.
#include "common/base/text.h"
#include "tests/bench/harness.h"

namespace kiln::bench {
namespace {

constexpr const char* kLibraryKernel = R"(#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
__device__ float combine(float, float);
extern "C" __global__ void sort_and_scan(float* data) {
  using Sort = cub::BlockRadixSort<float, 256, 8>;
  using Scan = cub::BlockScan<float, 256>;
  __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; } storage;
  float items[8];
  for (int i = 0; i < 8; ++i) items[i] = data[threadIdx.x * 8 + i];
  Sort(storage.sort).Sort(items);
  __syncthreads();
  Scan(storage.scan).InclusiveScan(items, items, [](float a, float b) { return combine(a, b); });
  for (int i = 0; i < 8; ++i) data[threadIdx.x * 8 + i] = items[i];
})";

}  // namespace

// The link's own time is nvJitLink's in the worker. A hit is the whole call.
void measure_links() {
  const Server daemon(kilnd());
  Client kiln = daemon.client();
  Samples hits;
  Samples links;
  for (int round = 0; round < 9; ++round) {
    v1::LinkRequest request;
    request.add_targets("sm_90");
    for (const std::string& source :
         {std::string(kLibraryKernel),
          fmt::format("__device__ float combine(float a, float b) {{ return a + b * {}; }}",
                      round + 2)}) {
      v1::CompileRequest compile = request_for(source);
      compile.set_output(v1::LTO_IR);
      request.add_inputs()->set_data(artifact_or_throw(kiln.compile(compile).results(0)).binary());
    }
    const v1::CompileResponse response = kiln.link(request);
    expect(response, v1::COMPILED);
    links.add(response.results(0).artifact().compile_seconds());
    for (int call = 0; call < 50; ++call)
      hits.time([&] { expect(kiln.link(request), v1::MEMORY); });
  }
  report({"hit, a CUB kernel linked by LTO", "linking it", Goal::kTimesFaster, 50}, hits, links);
}

}  // namespace kiln::bench
