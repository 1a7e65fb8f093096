// A program that knows nothing of Kiln, and runs the case that its argument names. Each case works
// on an H100, and prints what it computed.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <string>

namespace demo {

__device__ int result;

__global__ void tile() {
  __shared__ volatile int fixed[256];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x % 256] = dynamic[0] = 1;
  __syncthreads();
  result = fixed[0];
}

__global__ void architecture() {
#ifdef __CUDA_ARCH__
  result = __CUDA_ARCH__;
#endif
}

__global__ void warpgroup_gemm() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.fence.sync.aligned;");
  result = 1;
#else
  printf("ERROR : Arch conditional MMA instruction used without targeting sm90a\n");
  __trap();
#endif
}

__global__ void hopper_only() {
#if __CUDA_ARCH__ == 900
  result = 1;
#endif
}

// The images for other GPUs have more static shared memory than the H100's image.
__global__ void staged() {
#if __CUDA_ARCH__ == 900
  __shared__ volatile int stage[256];
#else
  __shared__ volatile int stage[8192];
#endif
  extern __shared__ int dynamic[];
  stage[threadIdx.x] = dynamic[0] = 1;
  __syncthreads();
  result = stage[0];
}

}  // namespace demo

int attribute(cudaDeviceAttr id) {
  int value = 0;
  cudaDeviceGetAttribute(&value, id, 0);
  return value;
}

cudaError_t launch(void (*kernel)(), int bytes = 0, int opt_in = 0) {
  const auto id = cudaFuncAttributeMaxDynamicSharedMemorySize;
  if (const cudaError_t error = cudaFuncSetAttribute(kernel, id, std::max(bytes, opt_in)))
    return error;
  kernel<<<1, 128, bytes>>>();
  return cudaGetLastError();
}

cudaError_t launch_in_clusters(unsigned blocks) {
  cudaFuncSetAttribute(demo::tile, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {blocks, 1, 1};
  const cudaLaunchConfig_t config{blocks, 32, 4, nullptr, &cluster, 1};
  return cudaLaunchKernelEx(&config, demo::tile);
}

// With no blocks, the grid is as large as the GPU says that it may be.
cudaError_t launch_cooperatively(int blocks) {
  if (blocks == 0) {
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, demo::tile, 512, 4);
    blocks *= attribute(cudaDevAttrMultiProcessorCount);
  }
  return cudaLaunchCooperativeKernel(demo::tile, blocks, 512, nullptr, 4);
}

cudaError_t run_graph(const std::string& change) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaGraphCreate(&graph, 0);
  const unsigned blocks = change == "cooperative" ? 500 : 2;
  const cudaKernelNodeParams parameters{reinterpret_cast<void*>(demo::tile), blocks, 512, 4};
  if (const cudaError_t error = cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters))
    return error;
  cudaLaunchAttributeValue value{};
  cudaError_t error = cudaSuccess;
  if (change == "cluster") {
    value.clusterDim = {2, 1, 1};
    error = cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeClusterDimension, &value);
  } else if (change == "cooperative") {
    value.cooperative = 1;
    error = cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value);
  }
  if (error == cudaSuccess) error = cudaGraphInstantiate(&executable, graph);
  return error != cudaSuccess ? error : cudaGraphLaunch(executable, nullptr);
}

cudaError_t capture_stub() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  demo::warpgroup_gemm<<<1, 128, 0, stream>>>();
  const cudaError_t error = cudaGetLastError();
  cudaStreamEndCapture(stream, &graph);
  return error;
}

// CUB chooses its blocks by the image that runs.
cudaError_t sort() {
  constexpr int kCount = 1 << 20;
  int* keys = nullptr;
  cudaMallocManaged(&keys, 2 * kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i) keys[i] = kCount - i;
  size_t bytes = 0;
  void* room = nullptr;
  cub::DeviceRadixSort::SortKeys(room, bytes, keys, keys + kCount, kCount);
  cudaMalloc(&room, bytes);
  const cudaError_t error =
      cub::DeviceRadixSort::SortKeys(room, bytes, keys, keys + kCount, kCount);
  cudaDeviceSynchronize();
  const int is_sorted = std::is_sorted(keys + kCount, keys + 2 * kCount) && keys[kCount] == 1;
  cudaMemcpyToSymbol(demo::result, &is_sorted, sizeof is_sorted);
  return error;
}

cudaError_t describe() {
  cudaDeviceProp gpu;
  const cudaError_t error = cudaGetDeviceProperties(&gpu, 0);
  std::printf("%s %d.%d %zu %d\n", gpu.name, gpu.major, gpu.minor, gpu.sharedMemPerBlockOptin,
              gpu.maxThreadsPerMultiProcessor);
  return error;
}

cudaError_t run(const std::string& name, int number) {
  const int limit = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  if (name == "describe") return describe();
  if (name == "shared") return launch(demo::tile, number);
  // The H100's limit is never reached, so only a smaller GPU shows the forgotten static memory.
  if (name == "whole-limit") return launch(demo::tile, 4, std::min(limit, 200000));
  if (name == "staged") return launch(demo::staged, 90000);
  if (name == "architecture") return launch(demo::architecture);
  if (name == "wgmma") return launch(demo::warpgroup_gemm);
  if (name == "captured-wgmma") return capture_stub();
  if (name == "hopper-only") return launch(demo::hopper_only);
  if (name == "cluster") return launch_in_clusters(number);
  if (name == "cooperative") return launch_cooperatively(number);
  if (name.starts_with("graph-")) return run_graph(name.substr(6));
  return sort();
}

int main(int count, char** arguments) {
  cudaError_t error = run(arguments[1], count > 2 ? std::atoi(arguments[2]) : 0);
  int result = 0;
  if (error == cudaSuccess) error = cudaMemcpyFromSymbol(&result, demo::result, sizeof result);
  std::printf("%s %d\n", cudaGetErrorName(error), result);
  return error != cudaSuccess;
}
