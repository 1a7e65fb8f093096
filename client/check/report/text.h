// Prints the response of `kiln check` for a terminal or a log.
#pragma once

#include "kiln/v1/check.pb.h"

namespace kiln::cli {

struct TextOptions {
  // Names every library, kernel and family.
  bool list = false;
  // Leaves out what has not changed, unless `list` is set.
  bool has_baseline = false;
};

// The last lines are the closing line of each GPU.
void print_check(const v1::CheckResponse& response, const TextOptions& options);
void print_warnings(const v1::CheckResponse& response);

}  // namespace kiln::cli
