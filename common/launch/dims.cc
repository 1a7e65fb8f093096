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
  text = trim(text);
  if ((text.ends_with(')') && (consume(text, "(") || consume(text, "dim3("))) ||
      (text.ends_with(']') && consume(text, "["))) {
    text = trim(text.substr(0, text.size() - 1));
    // As Python prints a tuple of one.
    if (text.ends_with(',')) text.remove_suffix(1);
  }
  Dims dims = {1, 1, 1};
  const std::string whole = lower(text);
  // "0x1x1" and "1x0x1" have a size of 0.
  const bool by_x =
      !contains(whole, ",") && (!whole.starts_with("0x") || std::ranges::count(whole, 'x') > 1);
  text = whole;
  for (uint32_t& size : dims) {
    text = trim(text);
    const bool hexadecimal = !by_x && consume(text, "0x");
    const size_t end = text.find_first_of(hexadecimal ? "," : "x,");
    const std::string_view digits = trim(text.substr(0, end));
    const std::optional<uint64_t> number = parse_unsigned(digits, hexadecimal ? 16 : 10);
    if (!number || *number > UINT32_MAX) return std::nullopt;
    if (!hexadecimal && digits.size() > 1 && digits[0] == '0') return std::nullopt;
    size = static_cast<uint32_t>(*number);
    if (end == std::string_view::npos) return make_dim3(dims[0], dims[1], dims[2]);
    text.remove_prefix(end + 1);
  }
  return std::nullopt;
}

std::string doubt_about_dims(std::string_view text) {
  if (!is_grouped_number(trim(text))) return "";
  return fmt::format("'{0}' is read as {1}: write {1} or {2}, whichever is meant", text,
                     replace_all(text, ",", "x"), replace_all(text, ",", ""));
}

uint64_t volume(const Dims& dims) {
  uint64_t product = 0;
  const bool overflow = __builtin_mul_overflow(uint64_t{dims[0]} * dims[1], dims[2], &product);
  return overflow ? UINT64_MAX : product;
}

std::string dims_text(const Dims& dims) {
  return fmt::format("{}x{}x{}", dims[0], dims[1], dims[2]);
}

Dims block_of(const v1::Launch& launch, const v1::Kernel& kernel) {
  // For a kernel with __block_size__, the driver takes a block of one thread to mean that size.
  const bool left_out = !launch.has_block() ||
                        (kernel.grid_counts_clusters() && volume(dims_of(launch.block())) == 1);
  return dims_of(left_out ? kernel.required_block() : launch.block());
}

}  // namespace kiln
