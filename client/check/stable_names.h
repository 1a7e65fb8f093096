// The names by which files and kernels are recognised from one release of a project to the next.
#pragma once

#include <string>
#include <unordered_map>

#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns the file's name without versions, hashes and Python's ABI tag. So
// "a-1.2.whl/a/_C.cpython-312-x86_64-linux-gnu.so" gives "_C.so", and "libk.so.3" gives "libk.so".
std::string library_name(const std::string& path);

// Returns the name of the kernel's template, or else its own. Triton's kernels have their config.
std::string family_name(const v1::CheckedKernel& kernel);

// Demangling is slow, and a kernel comes up once for each GPU, so this keeps what it has computed.
class KernelDigests {
 public:
  // Returns eight hex digits that tell the kernel from the others of its family.
  const std::string& of(const v1::Kernel& kernel);

 private:
  std::unordered_map<std::string, std::string> by_symbol_;
};

}  // namespace kiln::checking
