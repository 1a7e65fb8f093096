// The limits on unpacking, which guard against zip bombs. docs/reference/check.md states them.
#pragma once

#include <algorithm>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace kiln::checking {

constexpr int kMaxNestingDepth = 4;
constexpr uint64_t kMaxImageBytes = kGiB;

// Returns the maximum total size to which an archive or a library of `file_bytes` may unpack.
inline uint64_t max_unpacked(uint64_t file_bytes) {
  constexpr uint64_t kRatio = 200;
  return std::clamp(kRatio * file_bytes, 256 * kMiB, 64 * kGiB);
}

// Throws a LIMIT_EXCEEDED Refusal if `bytes` is over `limit`.
inline void check_unpacked(std::string_view what, uint64_t bytes, uint64_t limit) {
  if (bytes <= limit) return;
  throw Refusal(make_error(v1::LIMIT_EXCEEDED,
                           fmt::format("{} would unpack to at least {} B, but the limit is {} B",
                                       what, grouped(bytes), grouped(limit)),
                           bytes, limit));
}

}  // namespace kiln::checking
