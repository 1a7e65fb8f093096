// Parses the parts of a request that users write as text, in flags and in manifests.
#pragma once

#include <optional>
#include <string_view>

#include "kiln/launch.h"

namespace kiln {

// Sets the launch's dynamic shared memory from text such as "4096", "48K", "max" or "@SYMBOL".
// For any other text it returns false, and leaves the launch as it was.
bool set_dynamic_shared(v1::Launch& launch, std::string_view text);

// Parses "cubin", "ptx", "lto-ir" or "fatbin", in either case. Returns nothing for any other text.
std::optional<v1::OutputKind> parse_output_kind(std::string_view text);

}  // namespace kiln
