// What the named GPU would load of each image that the program loads, and what the real GPU runs.
#pragma once

#include <memory>
#include <set>

#include "client/run/emulate/twins.h"

namespace kiln::emulating {

struct Image {
  // Why nothing is known of the code that the named GPU would load. Empty if something is.
  std::string why_unknown;
  // Set if the named GPU has nothing to load.
  std::optional<v1::Error> load_error;
  // The kernels that the named GPU would load. Of PTX, their registers and memory are not known.
  v1::Artifact named;
  // The named GPU's PTX, until the driver has assembled it.
  std::string ptx;

  // Set if the real GPU is given this in place of the image.
  std::optional<Twin> twin;
  // The source file of an image that was compiled in this run, if that is known.
  std::string source;
  // Why the real GPU cannot run any of it. Empty if it can.
  std::string why_unrunnable;
  // The kernels that work on the named GPU, but not in the image that the real GPU loads.
  std::set<std::string> stubs_on_real_gpu;

  const v1::Kernel* find(const std::string& name) const;
};

// Thread-safe.
class Images {
 public:
  // The arguments must outlive it.
  Images(const Gpus& gpus, const Twins& twins) : gpus_(gpus), twins_(twins) {}

  // Reads a fatbin, a cubin or PTX, unless it has been read before. Returns its id.
  std::string add(std::string_view bytes);
  // For a cubin that the driver's linker has made, which is then for the real GPU.
  void add_linked(std::string_view cubin);
  // Puts the named GPU's cubin in place of its PTX. An empty cubin means that assembly failed.
  void set_assembled(const std::string& id, std::string_view cubin);
  // An id that `add` did not give stands for an image that is not known.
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
