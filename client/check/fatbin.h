// A fatbin: a set of images, of which the driver loads one on each GPU. Not thread-safe.
#pragma once

#include <map>
#include <set>

#include "common/binary/unpacker.h"
#include "kiln/v1/kernel.pb.h"

namespace kiln::checking {

// An image is unpacked only when it is read. Reading throws a Refusal or MalformedElf.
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
  // Returns the kernels of any image, so that they can be named when no image runs on the GPU.
  const v1::Artifact& any_kernels() { return read(images_.front()).artifact; }
  std::vector<std::string> image_names() const;
  // Whether the kernel may use dynamic shared memory in this image.
  bool has_dynamic_shared(const FatbinImage& image, const std::string& symbol);
  // Returns, by symbol, each kernel that any image has, with the targets of the images that have
  // it.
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

// Describes a cubin or PTX that is in no fatbin. Throws MalformedElf if it names no architecture.
FatbinImage lone_image(std::string_view bytes);

// Returns the targets' distinct names: cubins and then PTX, each from the oldest architecture.
std::vector<std::string> names_of(std::vector<Target> targets);

// Returns the NO_KERNEL_IMAGE error for a fatbin that has only the named images.
v1::Error no_image_error(const std::vector<std::string>& images, const v1::Device& device);

}  // namespace kiln::checking
