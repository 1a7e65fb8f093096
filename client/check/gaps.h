// A gap is a reason why a kernel will not run on a GPU. This sums up the gaps of a check.
#pragma once

#include <map>
#include <tuple>

#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns null if the kernel has no gap.
const v1::Error* gap_of(const v1::CheckedKernel& kernel);
// Returns the kind of the kernel's gap, as FamilyGap spells it. The kernel must have a gap.
std::string gap_kind(const v1::CheckedKernel& kernel);
// Whether it has a gap that is neither accepted nor known.
bool fails(const v1::CheckedKernel& kernel);

// Sets the counts of each library, and the response's totals. `devices` come first in the totals.
void count_kernels(const std::vector<v1::Device>& devices, v1::CheckResponse& response);

// Gathers kernels into the FamilyGaps of a response.
class FamilyGaps {
 public:
  struct Key {
    v1::FamilyGap::Change change;
    std::string library;
    std::string family;
    std::string gap;

    bool operator<(const Key& other) const {
      return std::tie(change, library, family, gap) <
             std::tie(other.change, other.library, other.family, other.gap);
    }
  };

  // Adds one kernel.
  void add(const Key& key, const v1::Device& device);
  // Adds each kernel of the library that fails. `name` stands for the library.
  void add_failures(const v1::LibraryCheck& library, const std::string& name,
                    v1::FamilyGap::Change change);
  // Sets the response's gaps, in the order of their keys. It must have its totals.
  void write_to(v1::CheckResponse& response) const;

 private:
  // The number of kernels, by the GPU's name.
  std::map<Key, std::map<std::string, uint32_t>> counts_;
};

}  // namespace kiln::checking
