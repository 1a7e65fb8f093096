// The library that the driver loads under `kiln run --explain`. It notes what the driver refuses,
// and changes nothing.
#include <elf.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "client/guest/explain/cupti.h"
#include "client/guest/explain/events.h"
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

// Every load and look-up starts so.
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

std::string shape_field(const char* name, const uint32_t* sizes) {
  return object_field(name, number_field("x", sizes[0]) + number_field("y", sizes[1]) +
                                number_field("z", sizes[2]));
}

std::string launch_fields(Call call, const CallData& data) {
  constexpr int kCooperative = 2;
  constexpr int kClusterDimension = 4;
  LaunchArguments launch{};
  bool cooperative = call == kLaunchCooperativeKernel || call == kLaunchCooperativeKernelPerThread;
  std::string cluster;
  if (call != kLaunchKernelEx && call != kLaunchKernelExPerThread) {
    launch = read_at<LaunchArguments>(data.arguments);
  } else if (const auto [config, function] = read_at<LaunchExArguments>(data.arguments); config) {
    launch = {function, config->grid, config->block, config->shared_bytes};
    for (uint32_t i = 0; config->attributes != nullptr && i < config->attribute_count; ++i) {
      const LaunchAttribute& attribute = config->attributes[i];
      if (attribute.id == kCooperative) cooperative = attribute.value[0] != 0;
      if (attribute.id == kClusterDimension)
        cluster = shape_field("cluster", attribute.value.data());
    }
  }
  return device_field(-1) + kernel_fields(launch.function, data.symbol, -1) +
         object_field("launch", shape_field("grid", launch.grid.data()) +
                                    shape_field("block", launch.block.data()) + cluster +
                                    number_field("dynamic_shared_bytes", launch.shared_bytes) +
                                    (cooperative ? R"("cooperative":true,)" : ""));
}

std::string opt_in_fields(Call call, const CallData& data) {
  KernelSetArguments set{};
  if (call == kKernelSetAttribute) {
    set = read_at<KernelSetArguments>(data.arguments);
  } else {
    const auto given = read_at<FuncSetArguments>(data.arguments);
    set = {given.attribute, given.value, given.function, -1};
  }
  return device_field(set.device) + kernel_fields(set.kernel, "", set.device) +
         object_field("opt_in",
                      number_field("attribute", set.attribute) + number_field("value", set.value));
}

void note_refused_load(Call call, const CallData& data, const std::string& call_fields) {
  const auto load = read_at<LoadArguments>(data.arguments);
  const char* name =
      call == kLibraryGetKernel ? read_at<GetKernelArguments>(data.arguments).name : "";
  const std::string fields =
      call_fields + device_field(-1) +
      kernel_fields(call == kKernelGetFunction ? load.from : nullptr, name, -1);
  if (call == kModuleLoad || call == kLibraryLoadFromFile) {
    char* path = ::realpath(static_cast<const char*>(load.from), nullptr);
    write_refusal(fields + object_field("load", text_field("image", path)));
    std::free(path);
  } else if (call == kLibraryGetKernel || call == kLibraryGetModule || call == kKernelGetFunction) {
    write_refused_load(fields, Libraries::instance().image_of(load.from));
  } else {
    write_refused_load(fields, image_at(load.from));
  }
}

void note_refusal(Call call, const CallData& data) {
  const int result = *data.result;
  const std::string fields = text_field("call", data.function) + result_field(result);
  const bool is_about_image = is_among(kLoadErrors, result);
  if (is_among(kLaunches, call) || call == kFuncSetAttribute || call == kKernelSetAttribute) {
    if (!is_about_image && !is_among(kLaunchErrors, result)) return;
    write_refusal(fields + (is_among(kLaunches, call) ? launch_fields : opt_in_fields)(call, data));
  } else {
    if (!is_about_image || call == kLibraryUnload) return;
    note_refused_load(call, data, fields);
  }
  was_refused = true;
}

void note_success(Call call, const CallData& data) {
  if (call == kLibraryLoadData) {
    const auto load = read_at<LoadArguments>(data.arguments);
    Libraries::instance().set(*load.made, image_at(load.from));
  } else if (call == kLibraryUnload) {
    Libraries::instance().set(read_at<void*>(data.arguments), {});
  } else if (was_refused && is_among(kLaunches, call) && was_refused.exchange(false)) {
    write_notice("went-on", R"("went_on":true,)");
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
  if (!start_events()) return 1;
  std::array<Call, std::size(kLaunches) + std::size(kOtherCalls)> calls{};
  std::ranges::copy(kOtherCalls, std::ranges::copy(kLaunches, calls.begin()).out);
  if (const std::string problem = subscribe(on_call, calls); !problem.empty())
    write_notice("problem", text_field("problem", problem.c_str()));
  return 1;
}
