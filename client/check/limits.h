// What unpacking may cost. docs/checking.md states these.
#pragma once

#include <algorithm>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace kiln::checking {

constexpr int kDeepestNesting = 4;
constexpr uint64_t kLargestImage = kGiB;

// For all that is packed in one archive, or in one library.
inline uint64_t max_unpacked(uint64_t file_bytes) {
  constexpr uint64_t kRatio = 200;
  return std::clamp(kRatio * file_bytes, 256 * kMiB, 64 * kGiB);
}

inline void check_unpacked(std::string_view what, uint64_t bytes, uint64_t limit) {
  if (bytes <= limit) return;
  throw Refusal(make_error(v1::LIMIT_EXCEEDED,
                           fmt::format("{} would unpack to at least {} B, but the limit is {} B",
                                       what, grouped(bytes), grouped(limit)),
                           bytes, limit));
}

}  // namespace kiln::checking
