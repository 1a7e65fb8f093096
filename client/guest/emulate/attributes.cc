#include "client/guest/emulate/attributes.h"

#include "client/guest/drop_in/fork_safety.h"

namespace kiln::emulating {
namespace {

int current_device() {
  int device = 0;
  call_real("cuCtxGetDevice", &device);
  return device;
}

// The named GPU's driver would compile the PTX, and this driver has the same compiler. Returns ""
// on failure. `target` is a CUjit_target.
std::string assemble(const std::string& ptx, int64_t target) {
  constexpr int kInputPtx = 1;
  int option = 9;                                 // CU_JIT_TARGET
  void* value = reinterpret_cast<void*>(target);  // NOLINT(performance-no-int-to-ptr)
  void* link = nullptr;
  if (call_real("cuLinkCreate_v2", 1U, &option, &value, &link) != 0) return "";
  const char* cubin = nullptr;
  size_t size = 0;
  const bool is_made = call_real("cuLinkAddData_v2", link, kInputPtx, ptx.c_str(), ptx.size() + 1,
                                 "", 0U, nullptr, nullptr) == 0 &&
                       call_real("cuLinkComplete", link, &cubin, &size) == 0;
  std::string bytes = is_made ? std::string(cubin, size) : "";
  call_real("cuLinkDestroy", link);
  return bytes;
}

// The real GPU may allow less shared memory than the named GPU. The opt-in is then cut to the real
// limit, so that only a launch that needs more will fail.
int opt_in_on_real_gpu(const Call& call, size_t value_index, void* handle, int value) {
  constexpr int kOptInLimit = 97;
  const int result = call();
  int limit = 0;
  if (result != kInvalidValue) return result;
  call_real("cuDeviceGetAttribute", &limit, kOptInLimit, current_device());
  limit -= real_attribute(handle, kStaticSharedBytes);
  return value > limit ? call.with(value_index, limit)() : result;
}

int opt_in(const Call& call, size_t value_index, void* handle, Kernel& kernel, int value) {
  auto lock = dropin::lock_tables();
  const bool is_known_to_fit = value <= kernel.largest_opt_in;
  lock.unlock();
  if (!is_known_to_fit) {
    describe(kernel);
    Message question = kernel.fields().add("call", call.name);
    question.add("opt_in.attribute", kMaxDynamicSharedBytes).add("opt_in.value", value);
    const int64_t refusal = guest::ask_emulator("opt_in", std::move(question)).number("result");
    if (refusal != 0) return static_cast<int>(refusal);
  }
  const int result = opt_in_on_real_gpu(call, value_index, handle, value);
  lock.lock();
  kernel.largest_opt_in = std::max(kernel.largest_opt_in, value);
  kernel.has_opted_in |= result == 0;
  return result;
}

int set_attribute(const Call& call, size_t value_index, void* handle, int id, int value) {
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (!kernel) return call();
  if (id == kMaxDynamicSharedBytes) return opt_in(call, value_index, handle, *kernel, value);
  const int result = call();
  if (result != 0) return result;
  const auto lock = dropin::lock_tables();
  if (id == kNonPortableClusterSizeAllowed) kernel->allows_large_clusters = value != 0;
  if (id >= kRequiredClusterWidth && id <= kRequiredClusterDepth)
    kernel->required_cluster.at(id - kRequiredClusterWidth) = value;
  return result;
}

}  // namespace

const Message& describe(Kernel& kernel) {
  auto lock = dropin::lock_tables();
  if (kernel.description) return *kernel.description;
  lock.unlock();
  Message reply = guest::ask_emulator("kernel", kernel.fields());
  if (reply.has("ptx")) {
    const std::string cubin = assemble(reply.text("ptx"), reply.number("target"));
    reply = guest::ask_emulator("kernel", kernel.fields().add("cubin", cubin));
  }
  lock.lock();
  if (!kernel.description) kernel.description = std::move(reply);
  return *kernel.description;
}

std::optional<int> named_attribute(Kernel& kernel, int id) {
  const Message& description = describe(kernel);
  const std::string tag = std::to_string(id);
  if (!description.has(tag)) return std::nullopt;
  return static_cast<int>(description.number(tag));
}

int real_attribute(void* handle, int id) {
  int value = 0;
  if (call_real("cuFuncGetAttribute", &value, id, handle) != 0)
    call_real("cuKernelGetAttribute", &value, id, handle, current_device());
  return value;
}

int get_attribute(const Call& call, int* value, int id, void* handle) {
  const std::shared_ptr<Kernel> kernel = kernel_of(handle);
  if (!kernel) return call();
  if (describe(*kernel).has("is_unusable")) {
    const Message reply = guest::ask_emulator("use", kernel->fields().add("call", call.name));
    return static_cast<int>(reply.number("result"));
  }
  const int result = call();
  const std::optional<int> named = named_attribute(*kernel, id);
  if (result != 0 || !named) return result;
  const auto lock = dropin::lock_tables();
  if (id == kMaxThreadsPerBlock) {
    // A block that the program sizes by this attribute must run on the real GPU too.
    *value = std::min(*value, *named);
  } else if (id == kMaxDynamicSharedBytes && kernel->has_opted_in) {
    *value = std::min(*value, kernel->largest_opt_in);
  } else {
    *value = *named;
  }
  return result;
}

int function_set_attribute(const Call& call, void* function, int id, int value) {
  return set_attribute(call, 2, function, id, value);
}

int kernel_set_attribute(const Call& call, int id, int value, void* kernel) {
  return set_attribute(call, 1, kernel, id, value);
}

}  // namespace kiln::emulating
