#include "common/launch/dims.h"

#include "common/base/text.h"

namespace kiln {

Dims dims_of(const v1::Dim3& dim3) {
  return {dim3.has_x() ? dim3.x() : 1, dim3.has_y() ? dim3.y() : 1, dim3.has_z() ? dim3.z() : 1};
}

v1::Dim3 make_dim3(uint32_t x, uint32_t y, uint32_t z) {
  v1::Dim3 dim3;
  dim3.set_x(x);
  dim3.set_y(y);
  dim3.set_z(z);
  return dim3;
}

std::optional<v1::Dim3> parse_dim3(std::string_view text) {
  Dims dims = {1, 1, 1};
  for (uint32_t& size : dims) {
    const size_t end = text.find_first_of("xX,");
    const std::optional<uint64_t> number = parse_unsigned(trim(text.substr(0, end)));
    if (!number || *number > UINT32_MAX) return std::nullopt;
    size = static_cast<uint32_t>(*number);
    if (end == std::string_view::npos) return make_dim3(dims[0], dims[1], dims[2]);
    text.remove_prefix(end + 1);
  }
  return std::nullopt;
}

uint64_t volume(const Dims& dims) {
  uint64_t product = 0;
  const bool overflow = __builtin_mul_overflow(uint64_t{dims[0]} * dims[1], dims[2], &product);
  return overflow ? UINT64_MAX : product;
}

std::string dims_text(const Dims& dims) {
  return fmt::format("{}x{}x{}", dims[0], dims[1], dims[2]);
}

}  // namespace kiln
