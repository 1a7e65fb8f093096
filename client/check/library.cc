#include "client/check/library.h"

#include <cstring>
#include <thread>

#include "client/check/embedded.h"
#include "client/check/limits.h"
#include "client/check/module.h"
#include "common/base/parallel.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

// Each thread holds an unpacked image, so this bounds the memory.
constexpr unsigned kMaxThreads = 4;

// What the driver loads as a unit: a fatbin, or a cubin or PTX on its own.
struct Module {
  std::string_view bytes;
  std::vector<FatbinImage> images;
};

// Returns the binary's 64-bit little-endian ELF files. NVIDIA puts GPU code in no other kind.
std::vector<std::string_view> objects_in(const Binary& binary) {
  std::vector<std::string_view> objects;
  if (binary.kind == v1::LinkInput::OBJECT) objects = {binary.file.bytes()};
  if (binary.kind == v1::LinkInput::ARCHIVE) objects = members_of(binary.file.bytes());
  std::erase_if(objects, [](std::string_view bytes) {
    return !bytes.starts_with(ELFMAG "\x02\x01") || load_at<Elf64_Ehdr>(bytes, 0).e_shoff == 0;
  });
  return objects;
}

// A driver may prefer an image that Kiln cannot read, so nothing is known of a fatbin that has one.
// Such a fatbin is left out, and the image's description is added to `unknown`.
std::vector<Module> modules_in(const Binary& binary, std::vector<std::string>& unknown) {
  const std::string_view bytes = binary.file.bytes();
  std::vector<std::string_view> fatbins;
  switch (binary.kind) {
    case v1::LinkInput::CUBIN:
    case v1::LinkInput::PTX: return {{bytes, {lone_image(bytes)}}};
    case v1::LinkInput::FATBIN: fatbins = split_fatbins(bytes); break;
    default:
      for (const std::string_view object : objects_in(binary))
        std::ranges::copy(fatbins_in(Elf(object)), std::back_inserter(fatbins));
  }
  binary.file.release(bytes);
  std::vector<Module> modules;
  uint64_t unpacked = 0;
  for (const std::string_view fatbin : fatbins) {
    std::vector<FatbinImage> images = images_in(fatbin);
    binary.file.release(fatbin);
    if (const auto image =
            std::ranges::find(images, FatbinImage::Kind::kUnknown, &FatbinImage::kind);
        image != images.end()) {
      unknown.push_back(image->description);
      continue;
    }
    std::erase_if(images, [](const FatbinImage& image) { return !image.is_code(); });
    const char* counted = nullptr;
    for (const FatbinImage& image : images) {
      // Concatenated images follow each other, and share their bytes.
      if (std::exchange(counted, image.stored.data()) == image.stored.data()) continue;
      check_unpacked("an image", image.unpacked_bytes, kMaxImageBytes);
      check_unpacked("its images", unpacked += image.unpacked_bytes, max_unpacked(bytes.size()));
    }
    if (!images.empty()) modules.push_back({fatbin, std::move(images)});
  }
  return modules;
}

v1::Error unknown_images_error(const std::vector<std::string>& unknown) {
  v1::Error error = make_error(
      v1::INVALID_CUBIN,
      fmt::format("not checked: in {} of its fatbins there is an image that Kiln cannot read ({})",
                  grouped(unknown.size()), unknown.at(0)));
  add_fix(error, "see what the driver refuses with `kiln run --explain`, or --accept this file");
  return error;
}

std::vector<v1::Device> devices_built_for(const std::vector<Target>& targets,
                                          uint32_t driver_version) {
  std::set<uint32_t> architectures;
  for (const Target& target : targets) architectures.insert(target.sm);
  std::vector<v1::Device> devices;
  devices.reserve(architectures.size());
  for (const uint32_t sm : architectures)
    devices.emplace_back(device_of_architecture(sm)).set_driver_version(driver_version);
  return devices;
}

// Host code registers each kernel by its symbol, so it cannot launch a kernel whose symbol it
// lacks. A template may have such instances if its arguments depend on __CUDA_ARCH__.
MayLaunch launched_by(const std::vector<std::string_view>& objects) {
  std::vector<std::string_view> data;
  for (const std::string_view object : objects)
    std::ranges::copy(data_sections_of(Elf(object)), std::back_inserter(data));
  return [data, has_host_code = !objects.empty()](const std::string& symbol) {
    return !has_host_code || std::ranges::any_of(data, [&](std::string_view section) {
      return !section.empty() &&
             ::memmem(section.data(), section.size(), symbol.c_str(), symbol.size() + 1) != nullptr;
    });
  };
}

std::vector<Target> targets_of(const std::vector<Module>& modules) {
  std::vector<Target> targets;
  for (const Module& module : modules)
    std::ranges::transform(module.images, std::back_inserter(targets), &FatbinImage::target);
  return targets;
}

void add_module(v1::DeviceCheck& module, size_t index, v1::DeviceCheck& whole) {
  whole.set_ptx_cuda_version(std::max(whole.ptx_cuda_version(), module.ptx_cuda_version()));
  if (whole.ptx_cuda_version() != 0) whole.set_ptx_needs(driver_for(whole.ptx_cuda_version()));
  for (v1::CheckedKernel& kernel : *module.mutable_kernels()) {
    kernel.set_module(static_cast<uint32_t>(index));
    *whole.add_kernels() = std::move(kernel);
  }
}

}  // namespace

std::vector<Target> targets_in(const Binary& binary) try {
  std::vector<std::string> unknown;
  return targets_of(modules_in(binary, unknown));
} catch (const MalformedElf& problem) {
  throw Refusal(v1::INVALID_CUBIN, problem.what());
}

LibraryResult check_library(const Binary& binary, const CheckOptions& options) try {
  std::vector<std::string> unknown;
  const std::vector<Module> modules = modules_in(binary, unknown);
  const std::optional<TritonMetadata> triton = read_triton_metadata(binary.triton);
  const std::vector<Target> targets = targets_of(modules);
  const std::vector<v1::Device> devices = options.devices.empty()
                                              ? devices_built_for(targets, options.driver_version)
                                              : options.devices;

  const std::vector<std::string_view> objects = objects_in(binary);
  const MayLaunch may_launch = launched_by(objects);
  std::vector<std::vector<v1::DeviceCheck>> checks(modules.size());
  std::atomic<bool> has_kernels = false;
  const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads);
  parallel_for(modules.size(), threads, [&](size_t index) {
    Fatbin fatbin(modules[index].images);
    for (const v1::Device& device : devices)
      checks[index].push_back(check_module(fatbin, device, options.launches, triton, may_launch));
    if (!fatbin.targets_by_kernel().empty()) has_kernels = true;
    binary.file.release(modules[index].bytes);
  });

  LibraryResult result{.has_kernels = has_kernels};
  result.warning = warn_of_embedded_fatbins(binary, objects, options.devices);
  result.check.set_path(binary.path);
  if (!unknown.empty()) result.not_checked = unknown_images_error(unknown);
  for (const std::string& name : names_of(targets)) result.check.add_images(name);
  for (size_t index = 0; index < devices.size(); ++index) {
    v1::DeviceCheck& whole = *result.check.add_devices();
    *whole.mutable_device() = devices[index];
    for (size_t module = 0; module < checks.size(); ++module)
      add_module(checks[module][index], module, whole);
  }
  return result;
} catch (const MalformedElf& problem) {
  throw Refusal(v1::INVALID_CUBIN, problem.what());
}

}  // namespace kiln::checking
