#include "client/guest/emulate/callers.h"

#include <dlfcn.h>

#include <algorithm>
#include <unordered_map>

#include "client/guest/connection.h"
#include "client/guest/drop_in/fork_safety.h"
#include "common/base/path_text.h"

namespace kiln::emulating {
namespace {

// These libraries choose among kernels that are each built for a single architecture. Shown another
// GPU, they would choose a kernel that the real GPU cannot run.
constexpr std::array kKernelLibraries = {
    "libcublas",   "libcudnn",      "libcudss",    "libcufft",  "libcurand", "libcusolver",
    "libcusparse", "libcustatevec", "libcutensor", "libnccl",   "libnpp",    "libnvcomp",
    "libnvinfer",  "libnvjpeg",     "libnvoptix",  "libnvshmem"};
// These launch no kernels.
constexpr std::array kSystemLibraries = {"libcuda.",  "libcudadebugger", "libcufile",
                                         "libcupti",  "libnvcuvid",      "libnvidia-",
                                         "libnvperf", "libnvrtc",        "libnvJitLink"};

bool is_among(const auto& prefixes, std::string_view name) {
  return std::ranges::any_of(prefixes, [&](const char* each) { return name.starts_with(each); });
}

bool must_see_real_gpu(const std::string& file) {
  const std::string_view name = base_name(file);
  // XLA assembles its kernels inside the process, where Kiln cannot get their PTX.
  const bool is_jax =
      name.starts_with("xla_cuda_plugin") || base_name(folder_of(file)).starts_with("jax_cuda");
  if (is_jax) {
    guest::ask_emulator("jax", {});
  } else if (is_among(kKernelLibraries, name)) {
    guest::ask_emulator("library", guest::Message().add("library", file));
  }
  return is_jax || is_among(kKernelLibraries, name) || is_among(kSystemLibraries, name);
}

}  // namespace

std::string file_at(const void* address) {
  const auto no_forks = dropin::hold_off_forks();
  Dl_info info{};
  return ::dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

bool sees_real_gpu(const void* address) {
  // Never destroyed, since the driver may be called while the program exits.
  static auto& known = *new std::unordered_map<const void*, bool>;
  auto lock = dropin::lock_tables();
  if (const auto found = known.find(address); found != known.end()) return found->second;
  lock.unlock();
  const bool answer = must_see_real_gpu(file_at(address));
  lock.lock();
  return known[address] = answer;
}

}  // namespace kiln::emulating
