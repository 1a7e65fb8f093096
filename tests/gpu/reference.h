// Small floating-point formats, and attention in double precision.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace kiln {

using Numbers = std::vector<double>;

struct Format {
  unsigned exponent_bits;
  unsigned mantissa_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }

  template <class Bits>
  Numbers decode(const std::vector<Bits>& values) const {
    Numbers numbers;
    for (const unsigned bits : values) {
      const int exponent = static_cast<int>(bits >> mantissa_bits & ((1U << exponent_bits) - 1));
      const double fraction =
          std::ldexp(bits & ((1U << mantissa_bits) - 1), -static_cast<int>(mantissa_bits));
      const double size = exponent == 0 ? std::ldexp(fraction, 1 - bias())
                                        : std::ldexp(1 + fraction, exponent - bias());
      numbers.push_back(bits >> (exponent_bits + mantissa_bits) ? -size : size);
    }
    return numbers;
  }

  // Of either sign, from 1/8 to 2.
  template <class Bits>
  std::vector<Bits> random(size_t count, std::mt19937& source) const {
    std::vector<Bits> values(count);
    for (Bits& bits : values) {
      const auto sign_and_exponent =
          source() % 2 << exponent_bits | (static_cast<unsigned>(bias()) - source() % 4);
      bits =
          static_cast<Bits>(sign_and_exponent << mantissa_bits | source() % (1U << mantissa_bits));
    }
    return values;
  }
};

constexpr Format kHalf{5, 10};
constexpr Format kBfloat{8, 7};
constexpr Format kE4m3{4, 3};

inline double dot(const double* a, const double* b, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// One query against `bias.size()` keys. Adds the result to `out`, and returns the weights.
inline Numbers attend(const double* query, const double* keys, const double* values, Numbers bias,
                      size_t head, double scale, double* out) {
  Numbers& weights = bias;
  double total = 0;
  for (size_t m = 0; m < weights.size(); ++m)
    total += weights[m] = std::exp(scale * dot(query, keys + m * head, head) + bias[m]);
  for (size_t m = 0; m < weights.size() && total > 0; ++m) {
    weights[m] /= total;
    for (size_t d = 0; d < head; ++d) out[d] += weights[m] * values[m * head + d];
  }
  return weights;
}

}  // namespace kiln
