// For each fatbin, cubin or PTX that the program loads, finds the code that the named GPU would
// load and the code that the real GPU runs.
#pragma once

#include <memory>
#include <set>

#include "client/run/emulate/twins.h"

namespace kiln::emulating {

struct Image {
  // If not empty, the reason why Kiln does not know which code the named GPU would load.
  std::string why_unknown;
  // Set if the named GPU has nothing to load.
  std::optional<v1::Error> load_error;
  // The kernels that the named GPU would load. For PTX, their use of registers and memory is not
  // known.
  v1::Artifact named;
  // The named GPU's PTX, until the driver has assembled it.
  std::string ptx;

  // The code that the real GPU is given in place of the image, if any.
  std::optional<Twin> twin;
  // The source file of an image that was compiled in this run, if that is known.
  std::string source;
  // If not empty, the reason why the real GPU cannot run any kernel of the image.
  std::string why_unrunnable;
  // The kernels that work on the named GPU, but not in the image that the real GPU loads.
  std::set<std::string> stubs_on_real_gpu;

  const v1::Kernel* find(const std::string& name) const;
};

// All the images that the run has loaded, by id. Thread-safe.
class Images {
 public:
  // The arguments must outlive this object.
  Images(const Gpus& gpus, const Twins& twins) : gpus_(gpus), twins_(twins) {}

  // Reads a fatbin, a cubin or PTX, unless it has been read before. Returns its id.
  std::string add(std::string_view bytes);
  // Adds a cubin that the driver's linker has made. Such a cubin is built for the real GPU.
  void add_linked(std::string_view cubin);
  // Replaces an image's PTX with the cubin that the driver assembled from it for the named GPU. An
  // empty cubin means that assembly failed.
  void set_assembled(const std::string& id, std::string_view cubin);
  // Never returns null. For an unknown id, it returns an Image with `why_unknown` set.
  std::shared_ptr<const Image> find(const std::string& id) const;

 private:
  Image read(std::string_view bytes) const;
  void set(const std::string& id, Image image);

  const Gpus& gpus_;
  const Twins& twins_;
  mutable Mutex mutex_;
  std::map<std::string, std::shared_ptr<const Image>> by_id_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::emulating
