// As libstdc++ lays it out: in whole words of 64 bits, whose unused bits are zero. libcu++'s words
// have at most 32 bits.
namespace __kiln {
template <size_t Bytes> struct zero_padding { unsigned char __zeros[Bytes] = {}; };
template <> struct zero_padding<0> {};
}

namespace std {
template <size_t N>
class alignas(N == 0 ? 1 : 8) bitset
    : public ::cuda::std::bitset<N>,
      ::__kiln::zero_padding<N == 0 ? 0 : (N + 63) / 64 * 8 - sizeof(::cuda::std::bitset<N>)> {
  typedef ::cuda::std::bitset<N> __Bits;

 public:
  using __Bits::__Bits;
  bitset() = default;
  __device__ constexpr bitset(const __Bits& bits) : __Bits(bits) {}

  __KILN_CONSTEXPR bitset operator~() const { return __Bits::operator~(); }
  __KILN_CONSTEXPR bitset operator<<(size_t places) const { return __Bits::operator<<(places); }
  __KILN_CONSTEXPR bitset operator>>(size_t places) const { return __Bits::operator>>(places); }
  friend __KILN_CONSTEXPR bitset operator&(bitset a, const bitset& b) { return a &= b; }
  friend __KILN_CONSTEXPR bitset operator|(bitset a, const bitset& b) { return a |= b; }
  friend __KILN_CONSTEXPR bitset operator^(bitset a, const bitset& b) { return a ^= b; }
};
}
