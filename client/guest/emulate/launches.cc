#include "client/guest/emulate/launches.h"

#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/emulate/attributes.h"

namespace kiln::emulating {
namespace {

using guest::Launch;
using guest::Shape;

constexpr size_t kMaxGoodLaunches = 4096;

// CUDA_KERNEL_NODE_PARAMS. Its first version ends before `kernel`.
struct KernelNode {
  void* function;
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
  void** parameters;
  void** extra;
  void* kernel;
  void* context;

  Launch launch() const { return {grid, block, shared_bytes}; }
};

// The start of CUgraphNodeParams.
struct AnyNode {
  static constexpr int kKernel = 0;

  int type;
  std::array<int, 3> reserved;
  KernelNode kernel;
};

// A graph's node may get its cluster from a later call.
enum class Place { kStream, kGraph };

Message question_for(const Call& call, Kernel& kernel, const Launch& launch, Place place) {
  Message question = kernel.fields().add("call", call.name);
  launch.add_to(question);
  return question.add("is_node", place == Place::kGraph ? 1 : 0);
}

// Returns the code with which the named GPU's driver would refuse the launch, or 0.
int refusal_of(const Call& call, Kernel& kernel, Launch launch, Place place) {
  auto lock = dropin::lock_tables();
  if (launch.cluster == Shape{}) launch.cluster = kernel.required_cluster;
  // All GPUs have the same limits on the grid, except in a cooperative launch, where all blocks
  // must be resident. So other grids are left for the real GPU to check.
  Launch key = launch;
  if (!key.cooperative) key.grid = {};
  if (kernel.good_launches.contains(key)) return 0;
  const bool has_opted_in = kernel.has_opted_in;
  const bool allows_large_clusters = kernel.allows_large_clusters;
  lock.unlock();

  describe(kernel);
  Message question = question_for(call, kernel, launch, place);
  // The real GPU already checks a launch against the amount that the program has opted in to.
  if (has_opted_in) question.add("opted_in.max_dynamic_shared_size_bytes", UINT32_MAX);
  question.add("opted_in.non_portable_cluster_size_allowed", allows_large_clusters ? 1 : 0);
  const int64_t refusal = guest::ask_emulator("launch", std::move(question)).number("result");
  if (refusal != 0) return static_cast<int>(refusal);
  lock.lock();
  if (kernel.good_launches.size() == kMaxGoodLaunches) kernel.good_launches.clear();
  kernel.good_launches.insert(key);
  return 0;
}

void report_real_refusal(const Call& call, void* handle, Kernel& kernel, const Launch& launch,
                         Place place, int result) {
  Message question = question_for(call, kernel, launch, place).add("code", result);
  question.add("real_opt_in", real_attribute(handle, kMaxDynamicSharedBytes));
  question.add("real_static_shared_bytes", real_attribute(handle, kStaticSharedBytes));
  auto lock = dropin::lock_tables();
  question.add("has_opted_in", kernel.has_opted_in ? 1 : 0);
  question.add("opted_in.non_portable_cluster_size_allowed", kernel.allows_large_clusters ? 1 : 0);
  lock.unlock();
  guest::ask_emulator("launch_failed", std::move(question));
}

int judge_and_call(const Call& call, void* handle, const Launch& launch, Place place) {
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (!kernel) return call();
  if (const int refusal = refusal_of(call, *kernel, launch, place)) return refusal;
  const int result = call();
  if (result != 0 && (guest::is_launch_error(result) || guest::is_load_error(result)))
    report_real_refusal(call, handle, *kernel, launch, place, result);
  return result;
}

template <class Parameters>
const Parameters* parameters_at(const Call& call, size_t index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const Parameters*>(call.arguments.at(index));
}

}  // namespace

int launch_kernel(const Call& call, void* handle, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z,
                  uint32_t block_x, uint32_t block_y, uint32_t block_z, uint32_t shared_bytes) {
  Launch launch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
  launch.cooperative = std::string_view(call.name) == "cuLaunchCooperativeKernel";
  return judge_and_call(call, handle, launch, Place::kStream);
}

int launch_kernel_ex(const Call& call, const guest::LaunchConfig* config, void* handle) {
  if (config == nullptr) return call();
  return judge_and_call(call, handle, Launch::of(*config), Place::kStream);
}

int set_kernel_node(const Call& call, size_t index) {
  const auto* node = parameters_at<KernelNode>(call, index);
  if (node == nullptr) return call();
  const bool has_kernel = std::string_view(call.symbol).ends_with("_v2");
  void* handle = node->function == nullptr && has_kernel ? node->kernel : node->function;
  return judge_and_call(call, handle, node->launch(), Place::kGraph);
}

int set_any_node(const Call& call, size_t index) {
  const auto* any = parameters_at<AnyNode>(call, index);
  if (any == nullptr || any->type != AnyNode::kKernel) return call();
  const KernelNode& node = any->kernel;
  void* handle = node.function != nullptr ? node.function : node.kernel;
  return judge_and_call(call, handle, node.launch(), Place::kGraph);
}

int kernel_node_set_attribute(const Call& call, void* node, int id, const uint32_t* value) {
  using guest::LaunchAttribute;
  KernelNode parameters{};
  if ((id != LaunchAttribute::kCooperative && id != LaunchAttribute::kClusterDimension) ||
      value == nullptr || call_real("cuGraphKernelNodeGetParams_v2", node, &parameters) != 0) {
    return call();
  }
  Launch launch = parameters.launch();
  LaunchAttribute attribute{id};
  std::copy_n(value, launch.cluster.size(), attribute.value.begin());
  launch.apply(attribute);
  void* handle = is_known(parameters.kernel) ? parameters.kernel : parameters.function;
  return judge_and_call(call, handle, launch, Place::kGraph);
}

}  // namespace kiln::emulating
