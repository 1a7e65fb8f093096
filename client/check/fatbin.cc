#include "client/check/fatbin.h"

#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/binary/cubin.h"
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

v1::Artifact& Fatbin::read(const FatbinImage& image) {
  if (!artifacts_.contains(&image))
    artifacts_[&image] = read_image(image, unpacker_.bytes_of(image));
  return artifacts_[&image];
}

const v1::Artifact& Fatbin::kernels_of(const FatbinImage& image) {
  v1::Artifact& artifact = read(image);
  bool in_doubt = std::ranges::any_of(artifact.kernels(), may_be_guarded);
  std::vector<std::string> compared = {image.target.name()};
  for (const FatbinImage& other : images_) {
    if (!in_doubt || has(compared, other.target.name())) continue;
    compared.push_back(other.target.name());
    in_doubt = compare_idle_kernels(artifact, read(other), other.target.option_value());
  }
  return artifact;
}

std::vector<std::string> Fatbin::image_names() const {
  std::vector<Target> targets(images_.size());
  std::ranges::transform(images_, targets.begin(), &FatbinImage::target);
  return names_of(targets);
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
  add_fix(error,
          fmt::format("use a build that has sm_{0}, as from -gencode arch=compute_{0},code=sm_{0}",
                      sm_of(device)));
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
