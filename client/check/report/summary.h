// Formats the lines that summarize a check, for both the terminal and the reports. The caller must
// escape the lines.
#pragma once

#include "kiln/v1/check.pb.h"

namespace kiln::cli {

// Returns a text such as "12 with a cubin, 0 from PTX, 3 with no image, 0 stubs".
std::string counts_text(const v1::DeviceCheck& check);

// Returns a line for each family's gap. Gaps that fail the check come first, and among them the
// gaps with the most kernels. After `max_lines` lines, one more line counts the gaps that were left
// out.
std::vector<std::string> family_lines(const v1::CheckResponse& response, size_t max_lines);

// Returns a line for each GPU, with its outcome and its totals.
std::vector<std::string> closing_lines(const v1::CheckResponse& response, bool has_baseline);

// Returns advice about the kernels that were not checked, or "" if all kernels were checked.
std::string advice_on_unchecked(const v1::CheckResponse& response);

}  // namespace kiln::cli
