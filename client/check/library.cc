#include "client/check/library.h"

#include <thread>

#include "client/check/embedded.h"
#include "client/check/fatbin.h"
#include "client/check/limits.h"
#include "common/base/check.h"
#include "common/base/parallel.h"
#include "common/binary/cubin.h"
#include "common/binary/ptx.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"
#include "common/launch/validate.h"

namespace kiln::checking {
namespace {

// Each thread holds an unpacked image, so this bounds the memory.
constexpr unsigned kMaxThreads = 4;

// What the driver loads as a unit: a fatbin, or a cubin or PTX on its own.
struct Module {
  std::string_view bytes;
  std::vector<FatbinImage> images;
};

Module lone_image(std::string_view bytes, const v1::Artifact& artifact) {
  const Target target = target_of(artifact);
  if (target.sm == 0) throw MalformedElf("it names no architecture");
  return {bytes,
          {{.kind = target.is_virtual ? FatbinImage::Kind::kPtx : FatbinImage::Kind::kCubin,
            .target = target,
            .stored = bytes,
            .size = bytes.size()}}};
}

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
    case v1::LinkInput::CUBIN: return {lone_image(bytes, read_cubin_without_demangling(bytes))};
    case v1::LinkInput::PTX: return {lone_image(bytes, read_ptx(bytes))};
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

// Checks one module on one GPU.
class ModuleCheck {
 public:
  ModuleCheck(Fatbin& fatbin, const v1::Device& device, const Repeated<v1::Launch>& launches,
              const std::optional<TritonMetadata>& triton)
      : device_(device),
        launches_(launches),
        triton_(triton),
        image_(fatbin.choose(sm_of(device))),
        artifact_(image_ ? fatbin.kernels_of(*image_) : fatbin.any_kernels()) {
    try {
      if (image_ == nullptr) throw Refusal(no_image_error(fatbin.image_names(), device));
      check_driver(artifact_, device);
    } catch (const Refusal& refusal) {
      load_error_ = refusal.error();
      load_error_->set_compute_capability(device.compute_capability());
      // The launch may not fit on the GPUs where the module loads, so none is suggested.
      if (triton || !launches.empty()) load_error_->clear_fits_on();
      if (triton && image_ == nullptr)
        load_error_->mutable_fixes(0)->set_message(
            "run the program on that GPU: Triton compiles for one at a time");
    }
  }

  bool has_kernels() const { return !artifact_.kernels().empty(); }

  v1::DeviceCheck run(uint32_t module) const {
    v1::DeviceCheck check;
    for (v1::Kernel kernel : artifact_.kernels()) {
      if (kernel.display_name().empty()) kernel.set_display_name(display_name(kernel.name()));
      const auto matches = [&](const v1::Launch& launch) { return is_for(launch, kernel); };
      if (!launches_.empty() && std::ranges::none_of(launches_, matches)) continue;
      v1::CheckedKernel& checked = *check.add_kernels() = check_kernel(kernel);
      checked.set_module(module);
      if (image_ != nullptr && image_->target.is_virtual)
        check.set_ptx_cuda_version(artifact_.cuda_version());
    }
    return check;
  }

 private:
  static bool is_for(const v1::Launch& launch, const v1::Kernel& kernel) {
    return launch.kernel().empty() || matches_kernel(launch.kernel(), kernel);
  }

  v1::CheckedKernel check_kernel(v1::Kernel& kernel) const {
    v1::CheckedKernel checked;
    if (load_error_) {
      checked.mutable_kernel()->set_name(kernel.name());
      checked.mutable_kernel()->set_display_name(kernel.display_name());
      checked.set_status(image_ ? v1::CheckedKernel::DRIVER_TOO_OLD : v1::CheckedKernel::NO_IMAGE);
      *checked.mutable_error() = *load_error_;
      return checked;
    }
    KILN_CHECK(image_ != nullptr);
    kernel.clear_parameters();
    *checked.mutable_kernel() = kernel;
    checked.set_chosen_image(image_->target.option_value());
    if (!kernel.stub_message().empty()) {
      checked.set_status(v1::CheckedKernel::STUB);
      *checked.mutable_error() = stub_error(kernel, checked.chosen_image());
      checked.mutable_error()->set_compute_capability(device_.compute_capability());
      return checked;
    }
    checked.set_status(image_->target.is_virtual ? v1::CheckedKernel::FROM_PTX
                                                 : v1::CheckedKernel::HAS_CUBIN);
    if (!kernel.real_code_in().empty())
      checked.add_warnings(stub_error(kernel, checked.chosen_image()).message());
    if (auto doubt = doubt_on_tegra(image_->target, sm_of(device_))) checked.add_warnings(*doubt);
    if (launches_.empty() && triton_) *checked.add_verdicts() = verdict_on(kernel, {});
    for (int index = 0; index < launches_.size(); ++index) {
      if (!is_for(launches_[index], kernel)) continue;
      v1::Verdict& verdict = *checked.add_verdicts() = verdict_on(kernel, launches_[index]);
      verdict.set_launch_index(static_cast<uint32_t>(index));
    }
    return checked;
  }

  v1::Verdict verdict_on(const v1::Kernel& kernel, const v1::Launch& launch) const {
    v1::Verdict verdict =
        validate_kernel(artifact_, kernel, launch_for(launch, kernel, triton_), device_);
    if (triton_) triton_->check_tensor_memory(verdict);
    return verdict;
  }

  const v1::Device& device_;
  const Repeated<v1::Launch>& launches_;
  const std::optional<TritonMetadata>& triton_;
  const FatbinImage* image_;
  const v1::Artifact& artifact_;
  std::optional<v1::Error> load_error_;
};

void add_module(v1::DeviceCheck& module, v1::DeviceCheck& whole) {
  whole.set_ptx_cuda_version(std::max(whole.ptx_cuda_version(), module.ptx_cuda_version()));
  if (whole.ptx_cuda_version() != 0) whole.set_ptx_needs(driver_for(whole.ptx_cuda_version()));
  for (v1::CheckedKernel& kernel : *module.mutable_kernels())
    *whole.add_kernels() = std::move(kernel);
}

}  // namespace

v1::Launch launch_for(const v1::Launch& given, const v1::Kernel& kernel,
                      const std::optional<TritonMetadata>& triton) {
  v1::Launch launch = triton ? triton->complete(given, kernel) : given;
  if (!launch.has_grid() && !kernel.grid_counts_clusters())
    *launch.mutable_grid() = launch.has_cluster() ? launch.cluster() : kernel.required_cluster();
  return launch;
}

LibraryResult check_library(const Binary& binary, const CheckOptions& options) try {
  std::vector<std::string> unknown;
  const std::vector<Module> modules = modules_in(binary, unknown);
  const std::optional<TritonMetadata> triton = read_triton_metadata(binary.metadata);
  std::vector<Target> targets;
  for (const Module& module : modules)
    std::ranges::transform(module.images, std::back_inserter(targets), &FatbinImage::target);
  const std::vector<v1::Device> devices = options.devices.empty()
                                              ? devices_built_for(targets, options.driver_version)
                                              : options.devices;

  std::vector<std::vector<v1::DeviceCheck>> checks(modules.size());
  std::atomic<bool> has_kernels = false;
  const unsigned threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads);
  parallel_for(modules.size(), threads, [&](size_t index) {
    Fatbin fatbin(modules[index].images);
    for (const v1::Device& device : devices) {
      const ModuleCheck check(fatbin, device, options.launches, triton);
      if (check.has_kernels()) has_kernels = true;
      checks[index].push_back(check.run(static_cast<uint32_t>(index)));
    }
    binary.file.release(modules[index].bytes);
  });

  LibraryResult result{.has_kernels = has_kernels};
  result.warning = warn_of_embedded_fatbins(binary, objects_in(binary), options.devices);
  result.check.set_path(binary.path);
  if (!unknown.empty()) result.not_checked = unknown_images_error(unknown);
  for (const std::string& name : names_of(targets)) result.check.add_images(name);
  for (size_t index = 0; index < devices.size(); ++index) {
    v1::DeviceCheck& whole = *result.check.add_devices();
    *whole.mutable_device() = devices[index];
    for (std::vector<v1::DeviceCheck>& module : checks) add_module(module[index], whole);
  }
  return result;
} catch (const MalformedElf& problem) {
  throw Refusal(v1::INVALID_CUBIN, problem.what());
}

}  // namespace kiln::checking
