// Reads a fatbin: a set of images, of which the driver loads one on each GPU. Not thread-safe.
#pragma once

#include <map>
#include <set>

#include "common/binary/unpacker.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln::checking {

// An image is unpacked only when a method needs its content. Such a method throws a Refusal or
// MalformedElf if the image is damaged.
class Fatbin {
 public:
  // `images` must not be empty, and must hold only cubins and PTX. Their bytes must outlive this
  // object, and the caller must have checked their unpacked sizes.
  explicit Fatbin(std::vector<FatbinImage> images);

  // Returns the image that the driver would load, or null if no image runs on `sm`. The driver
  // prefers a cubin to PTX, then the latest architecture, then the most specific target.
  const FatbinImage* choose(uint32_t sm) const;
  // Returns the image's kernels. A kernel that does nothing is compared with its code in the other
  // images, to find out whether an architecture guard emptied it.
  const v1::Artifact& kernels_of(const FatbinImage& image);
  // Returns the kernels of an arbitrary image, so that a report can name the kernels when no image
  // runs on the GPU.
  const v1::Artifact& any_kernels() { return read(images_.front()).artifact; }
  std::vector<std::string> image_names() const;
  // Returns whether the kernel may use dynamic shared memory in this image.
  bool has_dynamic_shared(const FatbinImage& image, const std::string& symbol);
  // Returns a map from the symbol of each kernel in any image to the targets of the images that
  // have that kernel.
  const std::map<std::string, std::vector<Target>>& targets_by_kernel();

 private:
  struct ReadImage {
    v1::Artifact artifact;
    std::set<std::string> with_dynamic_shared;
  };

  ReadImage& read(const FatbinImage& image);
  std::vector<std::string> symbols_in(const FatbinImage& image);

  // Sorted by the driver's preference.
  std::vector<FatbinImage> images_;
  ImageUnpacker unpacker_;
  std::map<const FatbinImage*, ReadImage> read_;
  std::optional<std::map<std::string, std::vector<Target>>> targets_by_kernel_;
};

// Returns an image for a cubin or PTX file that is not inside a fatbin. The image points into
// `bytes`. Throws MalformedElf if the file names no architecture.
FatbinImage lone_image(std::string_view bytes);

// Returns the targets' distinct names: cubin targets first and then PTX targets, each sorted from
// the oldest architecture to the newest.
std::vector<std::string> names_of(std::vector<Target> targets);

// Returns the NO_KERNEL_IMAGE error for a fatbin that has only the named images.
v1::Error no_image_error(const std::vector<std::string>& images, const v1::Device& device);

}  // namespace kiln::checking
