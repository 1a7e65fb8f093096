// One fatbin, of which the driver loads one image. For one thread.
#pragma once

#include <map>

#include "common/binary/unpacker.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln::checking {

// An image is unpacked only when it is read. Reading throws a Refusal or MalformedElf.
class Fatbin {
 public:
  // Of cubins and PTX alone, and at least one. Their bytes must outlive this, and their
  // unpacked sizes must be within the limits.
  explicit Fatbin(std::vector<FatbinImage> images);

  // As the driver chooses: a cubin before PTX, then the latest architecture, then the most
  // specific. Null if none suits.
  const FatbinImage* choose(uint32_t sm) const;
  // Its idle kernels have been compared with those of the other images.
  const v1::Artifact& kernels_of(const FatbinImage& image);
  // For the names of its kernels, where no image suits.
  const v1::Artifact& any_kernels() { return read(images_.front()); }
  std::vector<std::string> image_names() const;

 private:
  v1::Artifact& read(const FatbinImage& image);

  // The preferred first.
  std::vector<FatbinImage> images_;
  ImageUnpacker unpacker_;
  std::map<const FatbinImage*, v1::Artifact> artifacts_;
};

// Cubins and then PTX, each from the oldest, with no repeats.
std::vector<std::string> names_of(std::vector<Target> targets);

// The NO_KERNEL_IMAGE error, given the names of the images that there are.
v1::Error no_image_error(const std::vector<std::string>& images, const v1::Device& device);

}  // namespace kiln::checking
