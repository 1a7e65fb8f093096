// A twin is the code of a cubin for the named GPU, built for the real GPU. The program keeps and
// loads the named GPU's cubin, and the driver is given the twin in its place. Thread-safe.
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
  // The first file of its line information, if it has any.
  std::string source;
};

class Twins {
 public:
  // The arguments must outlive it.
  Twins(const Gpus& gpus, const fs::path& scratch) : gpus_(gpus), scratch_(scratch) {}

  // Repeats a run of ptxas for the real GPU. The run's files must still be there.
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

// Names a cubin, whatever padding a fatbin or a compiler has put after it.
std::string digest_of_cubin(std::string_view cubin);

}  // namespace kiln::emulating
