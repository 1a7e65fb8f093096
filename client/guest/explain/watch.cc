// The library that the driver loads under `kiln run --explain`. It notes what the driver refuses,
// and changes nothing.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "client/guest/descriptors.h"
#include "client/guest/explain/cupti.h"
#include "client/guest/explain/queries.h"

namespace kiln::explaining {
namespace {

using Shape = std::array<uint32_t, 3>;

struct LaunchArguments {
  void* function;
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  uint32_t attribute_count;
};

struct LaunchExArguments {
  const LaunchConfig* config;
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
// Invalid image, no binary for the GPU, invalid PTX, no JIT compiler, PTX too new, JIT turned off.
constexpr int kLoadErrors[] = {200, 209, 218, 221, 222, 223};
// Invalid value, out of resources, cooperative launch too large, invalid cluster size. Any other
// error is left over from earlier work, or is about a handle.
constexpr int kLaunchErrors[] = {1, 701, 720, 912};

std::atomic<bool> was_refused = false;

template <class Range, class Value>
bool is_among(const Range& range, Value value) {
  return std::ranges::find(range, value) != std::end(range);
}

template <class T>
T read_at(const void* start, size_t offset = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(start) + offset, sizeof value);
  return value;
}

// The driver is given no size.
std::string_view image_at(const void* code) {
  constexpr uint32_t kWrapperMagic = 0x466243b1;
  constexpr uint32_t kFatbinMagic = 0xba55ed50;
  const auto starts_with = [&](uint32_t magic) {
    return std::strncmp(static_cast<const char*>(code), reinterpret_cast<const char*>(&magic), 4) ==
           0;
  };
  if (code != nullptr && starts_with(kWrapperMagic)) code = read_at<const void*>(code, 8);
  const auto* bytes = static_cast<const char*>(code);
  if (code == nullptr) return {};
  if (starts_with(kFatbinMagic)) return {bytes, 16 + read_at<uint64_t>(code, 8)};
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return bytes;
  const auto header = read_at<Elf64_Ehdr>(code);
  return {bytes, std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                          header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize)};
}

// A library is refused only when a kernel is asked of it.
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

// The kernel reads the image, so that memory which is gone gives an error and not a crash.
std::string copy_of(std::string_view image) {
  const Fd memory(::memfd_create("image", MFD_CLOEXEC));
  const bool is_whole = memory && guest::write_fully(memory.get(), image);
  return is_whole ? guest::contents_of(memory.get()).value_or("") : "";
}

void add_shape(Message& event, const std::string& tag, const uint32_t* sizes) {
  event.add(tag + ".x", sizes[0]).add(tag + ".y", sizes[1]).add(tag + ".z", sizes[2]);
}

void add_launch(Message& event, Call call, const CallData& data) {
  constexpr int kCooperative = 2;
  constexpr int kClusterDimension = 4;
  LaunchArguments launch{};
  bool cooperative = call == kLaunchCooperativeKernel || call == kLaunchCooperativeKernelPerThread;
  if (call != kLaunchKernelEx && call != kLaunchKernelExPerThread) {
    launch = read_at<LaunchArguments>(data.arguments);
  } else if (const auto [config, function] = read_at<LaunchExArguments>(data.arguments); config) {
    launch = {function, config->grid, config->block, config->shared_bytes};
    for (uint32_t i = 0; config->attributes != nullptr && i < config->attribute_count; ++i) {
      const LaunchAttribute& attribute = config->attributes[i];
      if (attribute.id == kCooperative) cooperative = attribute.value[0] != 0;
      if (attribute.id == kClusterDimension)
        add_shape(event, "launch.cluster", attribute.value.data());
    }
  }
  add_device(event, -1);
  add_kernel(event, launch.function, data.symbol, -1);
  add_shape(event, "launch.grid", launch.grid.data());
  add_shape(event, "launch.block", launch.block.data());
  event.add("launch.dynamic_shared_bytes", launch.shared_bytes);
  event.add("launch.cooperative", cooperative ? 1 : 0);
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
  const bool is_about_image = is_among(kLoadErrors, result);
  Message event;
  if (is_among(kLaunches, call) || call == kFuncSetAttribute || call == kKernelSetAttribute) {
    if (!is_about_image && !is_among(kLaunchErrors, result)) return;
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
    // Out of memory, which is for the program to meet.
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
