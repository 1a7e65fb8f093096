// The library that the driver loads under `kiln run --explain`. It notes what the driver refuses,
// and changes nothing.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "client/guest/descriptors.h"
#include "client/guest/driver_api.h"
#include "client/guest/explain/cupti.h"
#include "client/guest/explain/queries.h"

namespace kiln::explaining {
namespace {

using guest::image_at;
using guest::Shape;

struct LaunchArguments {
  void* function;
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
};

struct LaunchExArguments {
  const guest::LaunchConfig* config;
  void* function;
};

struct FuncSetArguments {
  void* function;
  int attribute;
  int value;
};

struct KernelSetArguments {
  int attribute;
  int value;
  void* kernel;
  int device;
};

// The arguments of every load and look-up start with these two.
struct LoadArguments {
  void** made;
  void* from;
};

struct GetKernelArguments {
  LoadArguments load;
  const char* name;
};

constexpr Call kLaunches[] = {
    kLaunchKernel,   kLaunchKernelPerThread,   kLaunchCooperativeKernel,
    kLaunchKernelEx, kLaunchKernelExPerThread, kLaunchCooperativeKernelPerThread};
constexpr Call kOtherCalls[] = {kModuleLoad,          kModuleLoadData,    kModuleLoadDataEx,
                                kModuleLoadFatBinary, kFuncSetAttribute,  kLibraryLoadData,
                                kLibraryLoadFromFile, kLibraryUnload,     kLibraryGetKernel,
                                kLibraryGetModule,    kKernelGetFunction, kKernelSetAttribute};

std::atomic<bool> was_refused = false;

template <class Range, class Value>
bool is_among(const Range& range, Value value) {
  return std::ranges::find(range, value) != std::end(range);
}

template <class T>
T read_at(const void* start) {
  T value;
  std::memcpy(&value, start, sizeof value);
  return value;
}

// Remembers the image of each CUlibrary, since the driver refuses a library only when the program
// asks for one of its kernels.
class Libraries {
 public:
  // Never destroyed, since the driver may be called while the program exits.
  static Libraries& instance() {
    static auto* const libraries = new Libraries;
    return *libraries;
  }

  void set(void* library, std::string_view image) {
    const std::lock_guard lock(mutex_);
    images_.erase(library);
    if (!image.empty()) images_.emplace(library, image);
  }

  std::string_view image_of(void* library) {
    const std::lock_guard lock(mutex_);
    const auto found = images_.find(library);
    return found == images_.end() ? std::string_view() : found->second;
  }

 private:
  std::mutex mutex_;
  std::map<void*, std::string_view> images_;
};

// Tells the relay, unless the event repeats the last event, as in a loop.
void report(Message event) {
  static auto& mutex = *new std::mutex;
  static auto& last = *new Message;
  const std::lock_guard lock(mutex);
  if (event == last) return;
  last = event;
  event.add("type", "call").add("tool", "explain");
  guest::with_relay("--explain", [&](int relay) { event.ask(relay); });
}

// Copies through a memory file, so that Linux reads the image. Memory that has been unmapped then
// gives an error and not a crash.
std::string copy_of(std::string_view image) {
  const Fd memory(::memfd_create("image", MFD_CLOEXEC));
  const bool is_whole = memory && guest::write_fully(memory.get(), image);
  return is_whole ? guest::contents_of(memory.get()).value_or("") : "";
}

void add_launch(Message& event, Call call, const CallData& data) {
  void* function = nullptr;
  guest::Launch launch;
  if (call != kLaunchKernelEx && call != kLaunchKernelExPerThread) {
    const auto given = read_at<LaunchArguments>(data.arguments);
    function = given.function;
    launch = {given.grid, given.block, given.shared_bytes};
    launch.cooperative =
        call == kLaunchCooperativeKernel || call == kLaunchCooperativeKernelPerThread;
  } else if (const auto given = read_at<LaunchExArguments>(data.arguments); given.config) {
    function = given.function;
    launch = guest::Launch::of(*given.config);
  }
  add_device(event, -1);
  add_kernel(event, function, data.symbol, -1);
  launch.add_to(event);
}

void add_opt_in(Message& event, Call call, const CallData& data) {
  KernelSetArguments set{};
  if (call == kKernelSetAttribute) {
    set = read_at<KernelSetArguments>(data.arguments);
  } else {
    const auto given = read_at<FuncSetArguments>(data.arguments);
    set = {given.attribute, given.value, given.function, -1};
  }
  add_device(event, set.device);
  add_kernel(event, set.kernel, "", set.device);
  event.add("opt_in.attribute", set.attribute).add("opt_in.value", set.value);
}

void add_load(Message& event, Call call, const CallData& data) {
  const auto load = read_at<LoadArguments>(data.arguments);
  const char* name =
      call == kLibraryGetKernel ? read_at<GetKernelArguments>(data.arguments).name : "";
  add_device(event, -1);
  add_kernel(event, call == kKernelGetFunction ? load.from : nullptr, name, -1);
  if (call == kModuleLoad || call == kLibraryLoadFromFile) {
    char* path = ::realpath(static_cast<const char*>(load.from), nullptr);
    event.add("load.path", path != nullptr ? path : "");
    std::free(path);
  } else if (call == kLibraryGetKernel || call == kLibraryGetModule || call == kKernelGetFunction) {
    event.add("load.image", copy_of(Libraries::instance().image_of(load.from)));
  } else {
    event.add("load.image", copy_of(image_at(load.from)));
  }
}

void note_refusal(Call call, const CallData& data) {
  const int result = *data.result;
  const bool is_about_image = guest::is_load_error(result);
  Message event;
  if (is_among(kLaunches, call) || call == kFuncSetAttribute || call == kKernelSetAttribute) {
    if (!is_about_image && !guest::is_launch_error(result)) return;
    (is_among(kLaunches, call) ? add_launch : add_opt_in)(event, call, data);
  } else {
    if (!is_about_image || call == kLibraryUnload) return;
    add_load(event, call, data);
  }
  add_result(event.add("call", data.function), result);
  report(std::move(event));
  was_refused = true;
}

void note_success(Call call, const CallData& data) {
  if (call == kLibraryLoadData) {
    const auto load = read_at<LoadArguments>(data.arguments);
    Libraries::instance().set(*load.made, image_at(load.from));
  } else if (call == kLibraryUnload) {
    Libraries::instance().set(read_at<void*>(data.arguments), {});
  } else if (was_refused && is_among(kLaunches, call) && was_refused.exchange(false)) {
    report(Message().add("went_on", 1));
  }
}

void on_call(void* /*own*/, int /*domain*/, Call call, const CallData* data) {
  if (data->is_exit == 0 || data->result == nullptr) return;
  const int saved = errno;
  try {
    (*data->result == 0 ? note_success : note_refusal)(call, *data);
  } catch (const std::exception&) {
    // Kiln is out of memory. The exception must not reach the program.
  }
  errno = saved;
}

}  // namespace
}  // namespace kiln::explaining

// The driver calls it from cuInit, for the library that CUDA_INJECTION64_PATH names.
extern "C" int InitializeInjection() {
  using namespace kiln::explaining;
  if (std::getenv(kiln::protocol::kExplainVariable) == nullptr) return 1;
  std::array<Call, std::size(kLaunches) + std::size(kOtherCalls)> calls{};
  std::ranges::copy(kOtherCalls, std::ranges::copy(kLaunches, calls.begin()).out);
  if (const std::string problem = subscribe(on_call, calls); !problem.empty())
    report(Message().add("problem", problem));
  return 1;
}
