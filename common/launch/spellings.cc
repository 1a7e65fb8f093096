#include "common/launch/spellings.h"

#include "common/base/text.h"

namespace kiln {

bool set_dynamic_shared(v1::Launch& launch, std::string_view text) {
  if (lower(text) == "max") {
    launch.set_dynamic_shared_max(true);
  } else if (text.size() > 1 && consume(text, "@")) {
    launch.set_dynamic_shared_symbol(valid_utf8(text));
  } else if (const auto bytes = parse_size(text); bytes && *bytes <= UINT32_MAX) {
    launch.set_dynamic_shared_bytes(static_cast<uint32_t>(*bytes));
  } else {
    return false;
  }
  return true;
}

std::optional<v1::OutputKind> parse_output_kind(std::string_view text) {
  const std::string name = replace_all(lower(text), "_", "-");
  if (name == "cubin") return v1::CUBIN;
  if (name == "ptx") return v1::PTX;
  if (name == "fatbin") return v1::FATBIN;
  if (name == "lto-ir" || name == "ltoir") return v1::LTO_IR;
  return std::nullopt;
}

}  // namespace kiln
