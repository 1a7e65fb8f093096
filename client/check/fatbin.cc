#include "client/check/fatbin.h"

#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/binary/cubin.h"
#include "common/binary/dynamic_shared.h"
#include "common/binary/ptx.h"
#include "common/launch/architectures.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

int specificity(const Target& target) { return target.suffix == 'a' ? 2 : target.suffix == 'f'; }

v1::Artifact read_image(const FatbinImage& image, std::string_view bytes) {
  const bool is_cubin = image.kind == FatbinImage::Kind::kCubin;
  if (!is_cubin && !is_ptx(bytes)) throw MalformedElf("an image of PTX is damaged");
  v1::Artifact artifact = is_cubin ? read_cubin_without_demangling(bytes) : read_ptx(bytes);
  artifact.set_target(image.target.name());
  return artifact;
}

std::string advice_for_image(const std::vector<std::string>& images, uint32_t sm) {
  // Code that was built for an `a` or `f` target may have instructions that the plain one lacks.
  const bool is_specific = std::ranges::any_of(images, [](const std::string& name) {
    return parse_target(name).value_or(Target{}).suffix != 0;
  });
  Target target = is_specific ? most_specific_target(sm) : Target{.sm = sm};
  target.is_virtual = true;
  std::string advice = fmt::format("use a build that has {0}, as from -gencode arch={1},code={0}",
                                   target.name(), target.option_value());
  constexpr uint32_t kOldestOfCuda13 = 75;
  if (sm < kOldestOfCuda13) advice += " with a CUDA before 13";
  if (is_specific) advice += ", if this GPU has the instructions that the kernel uses";
  return advice;
}

}  // namespace

Fatbin::Fatbin(std::vector<FatbinImage> images) : images_(std::move(images)) {
  KILN_CHECK(!images_.empty() && std::ranges::all_of(images_, &FatbinImage::is_code));
  std::ranges::stable_sort(images_, std::greater(), [](const FatbinImage& image) {
    return std::tuple(!image.target.is_virtual, image.target.sm, specificity(image.target));
  });
}

const FatbinImage* Fatbin::choose(uint32_t sm) const {
  const auto found = std::ranges::find_if(
      images_, [&](const FatbinImage& image) { return runs_on(image.target, sm); });
  return found == images_.end() ? nullptr : &*found;
}

Fatbin::ReadImage& Fatbin::read(const FatbinImage& image) {
  if (!read_.contains(&image)) {
    const std::string_view bytes = unpacker_.bytes_of(image);
    read_[&image] = {read_image(image, bytes), kernels_with_dynamic_shared(bytes, image.target.sm)};
  }
  return read_[&image];
}

// Reading only the names is far quicker than reading the code.
std::vector<std::string> Fatbin::symbols_in(const FatbinImage& image) {
  std::vector<std::string> symbols;
  if (const auto found = read_.find(&image); found != read_.end()) {
    for (const v1::Kernel& kernel : found->second.artifact.kernels())
      symbols.push_back(kernel.name());
  } else if (image.kind == FatbinImage::Kind::kCubin) {
    for (const Elf::Symbol& symbol : Elf(unpacker_.bytes_of(image)).symbols()) {
      if (is_kernel(symbol)) symbols.push_back(valid_utf8(symbol.name));
    }
  } else {
    symbols = kernels_defined_in(unpacker_.bytes_of(image));
  }
  return symbols;
}

const std::map<std::string, std::vector<Target>>& Fatbin::targets_by_kernel() {
  if (targets_by_kernel_) return *targets_by_kernel_;
  std::map<std::string, std::vector<Target>> targets;
  for (const FatbinImage& image : images_) {
    for (const std::string& symbol : symbols_in(image)) targets[symbol].push_back(image.target);
  }
  return targets_by_kernel_.emplace(std::move(targets));
}

bool Fatbin::has_dynamic_shared(const FatbinImage& image, const std::string& symbol) {
  return read(image).with_dynamic_shared.contains(symbol);
}

const v1::Artifact& Fatbin::kernels_of(const FatbinImage& image) {
  v1::Artifact& artifact = read(image).artifact;
  bool in_doubt = std::ranges::any_of(artifact.kernels(), may_be_guarded);
  std::vector<std::string> compared = {image.target.name()};
  for (const FatbinImage& other : images_) {
    if (!in_doubt || has(compared, other.target.name())) continue;
    compared.push_back(other.target.name());
    in_doubt = compare_idle_kernels(artifact, read(other).artifact, other.target.option_value());
  }
  return artifact;
}

std::vector<std::string> Fatbin::image_names() const {
  std::vector<Target> targets(images_.size());
  std::ranges::transform(images_, targets.begin(), &FatbinImage::target);
  return names_of(targets);
}

FatbinImage lone_image(std::string_view bytes) {
  const Target target =
      target_of(is_ptx(bytes) ? read_ptx(bytes) : read_cubin_without_demangling(bytes));
  if (target.sm == 0) throw MalformedElf("it names no architecture");
  return {.kind = target.is_virtual ? FatbinImage::Kind::kPtx : FatbinImage::Kind::kCubin,
          .target = target,
          .stored = bytes,
          .size = bytes.size()};
}

std::vector<std::string> names_of(std::vector<Target> targets) {
  std::ranges::sort(targets, {}, [](const Target& target) {
    return std::tuple(target.is_virtual, target.sm, specificity(target));
  });
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::option_value);
  return names;
}

v1::Error no_image_error(const std::vector<std::string>& images, const v1::Device& device) {
  v1::Error error = make_error(v1::NO_KERNEL_IMAGE,
                               fmt::format("there is no image for {}: it was built only for {}",
                                           device_label(device), join(images, ", ")));
  error.mutable_names()->Assign(images.begin(), images.end());
  error.set_compute_capability(device.compute_capability());
  add_fix(error, advice_for_image(images, sm_of(device)));
  for (const Architecture& architecture : architectures()) {
    const auto loads = [&](const std::string& name) {
      return runs_on(*parse_target(name), architecture.sm);
    };
    if (architecture.suggested && std::ranges::any_of(images, loads))
      error.add_fits_on(Target{.sm = architecture.sm}.name());
  }
  return error;
}

}  // namespace kiln::checking
