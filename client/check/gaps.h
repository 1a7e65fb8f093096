// Classifies and counts the gaps that a check has found. A gap is a reason why a kernel will not
// run on a GPU.
#pragma once

#include <map>
#include <tuple>

#include "common/launch/verdicts.h"
#include "kiln/v1/check.pb.h"

namespace kiln::checking {

// Returns the kernel's error or the error of its first refused launch, or null if the kernel has no
// gap.
const v1::Error* gap_of(const v1::CheckedKernel& kernel);
// Returns the kind of the kernel's gap, as FamilyGap spells it. The kernel must have a gap.
std::string gap_kind(const v1::CheckedKernel& kernel);
// Returns whether the kernel has a gap that is neither accepted nor known from the baseline.
bool fails(const v1::CheckedKernel& kernel);

// Sets the counts of each library, and the response's totals. `devices` come first in the totals.
void count_kernels(const std::vector<v1::Device>& devices, v1::CheckResponse& response);

// Counts kernels by library, family and kind of gap, to make the FamilyGap messages of a response.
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

  // Counts one more kernel under `key` on `device`.
  void add(const Key& key, const v1::Device& device);
  // Counts each failing kernel of the library. `name` is the library's name in reports.
  void add_failures(const v1::LibraryCheck& library, const std::string& name,
                    v1::FamilyGap::Change change);
  // Sets the response's gaps, in the order of their keys. Call count_kernels first, since this
  // reads the response's totals.
  void write_to(v1::CheckResponse& response) const;

 private:
  // The number of kernels, by the GPU's name.
  std::map<Key, std::map<std::string, uint32_t>> counts_;
};

}  // namespace kiln::checking
