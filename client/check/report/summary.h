// The lines that sum up a check, which the terminal and the reports share. They are not escaped.
#pragma once

#include "kiln/v1/check.pb.h"

namespace kiln::cli {

// Returns a text such as "12 with a cubin, 0 from PTX, 3 with no image, 0 stubs".
std::string counts_text(const v1::DeviceCheck& check);

// Returns a line for each family's gap, the failing ones first and of those the largest. Past
// `max_lines`, one more line counts the rest.
std::vector<std::string> family_lines(const v1::CheckResponse& response, size_t max_lines);

// Returns a line for each GPU, with its outcome and its totals.
std::vector<std::string> closing_lines(const v1::CheckResponse& response, bool has_baseline);

// Returns what to do about the kernels that were not checked, or "" if there are none.
std::string advice_on_unchecked(const v1::CheckResponse& response);

}  // namespace kiln::cli
