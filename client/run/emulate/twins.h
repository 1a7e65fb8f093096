// Builds and stores twins. A twin is the code of a cubin for the named GPU, rebuilt from its PTX
// for the real GPU. The program keeps and loads the named GPU's cubin, and the driver is given the
// twin in its place. Thread-safe.
#pragma once

#include <map>

#include "client/guest/protocol.h"
#include "client/run/emulate/gpus.h"
#include "common/base/files.h"
#include "common/base/mutex.h"

namespace kiln::emulating {

struct Twin {
  // A cubin, or PTX for the driver to compile. Empty if there is a `problem`.
  std::string code;
  std::string problem;
  // The compute capability that the code was compiled for, which is its __CUDA_ARCH__.
  uint32_t compiled_for = 0;
  // The first source file in the PTX's line information, or "" if there is none.
  std::string source;
};

class Twins {
 public:
  // The arguments must outlive this object.
  Twins(const Gpus& gpus, const fs::path& scratch) : gpus_(gpus), scratch_(scratch) {}

  // Repeats a run of ptxas for the real GPU, and stores the twin, if the run's cubin needs a twin.
  // The run's input and output files must still exist.
  void add_from_ptxas(const protocol::Message& run);
  void add_from_ptx(std::string_view cubin, std::string_view ptx);
  Twin from_ptx(std::string_view ptx) const;
  std::optional<Twin> find(std::string_view cubin) const;

 private:
  bool is_needed_for(std::string_view cubin) const;
  void add(std::string_view cubin, Twin twin);

  const Gpus& gpus_;
  const fs::path& scratch_;
  mutable Mutex mutex_;
  std::map<std::string, Twin> by_digest_ KILN_GUARDED_BY(mutex_);
};

// Returns a digest of a cubin that ignores any zero padding from a fatbin or a compiler.
std::string digest_of_cubin(std::string_view cubin);

}  // namespace kiln::emulating
