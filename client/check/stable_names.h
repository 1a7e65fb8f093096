// Computes names for files and kernels that stay the same from one release of a project to the
// next.
#pragma once

#include <string>
#include <unordered_map>

#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns the file's name without versions, hashes and Python's ABI tag. So
// "a-1.2.whl/a/_C.cpython-312-x86_64-linux-gnu.so" gives "_C.so", and "libk.so.3" gives "libk.so".
std::string library_name(const std::string& path);

// Returns the name of the kernel's template, or the kernel's own name if it is not a template
// instance. For a Triton kernel, the name is followed by the kernel's configuration.
std::string family_name(const v1::CheckedKernel& kernel);

// Computes the digests that identify kernels in a baseline. It caches the digests, since demangling
// is slow and each kernel is looked up once for each GPU.
class KernelDigests {
 public:
  // Returns eight hex digits that distinguish the kernel from the other kernels of its family.
  const std::string& of(const v1::Kernel& kernel);

 private:
  std::unordered_map<std::string, std::string> by_symbol_;
};

}  // namespace kiln::checking
