// Prints the response of `kiln check` for a terminal or a log.
#pragma once

#include "kiln/v1/check.pb.h"

namespace kiln::cli {

struct TextOptions {
  // If true, lists every library, kernel and family.
  bool list = false;
  // If true, leaves out what has not changed since the baseline, unless `list` is set.
  bool has_baseline = false;
};

// Prints the whole result, including the warnings. The output ends with a summary line for each
// GPU.
void print_check(const v1::CheckResponse& response, const TextOptions& options);
void print_warnings(const v1::CheckResponse& response);

}  // namespace kiln::cli
