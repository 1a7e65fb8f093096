// What every stand-in that forwards to libcu++ has. A name that is declared in std itself hides
// libcu++'s, so the types whose layout is not the host's are declared here, and cannot be used by
// mistake before their own header is included.
#include <cuda/std/type_traits>
#include <cuda/std/cstddef>

#if __cplusplus >= 201402L
#define __KILN_CONSTEXPR __device__ constexpr
#else
#define __KILN_CONSTEXPR __device__ inline
#endif

namespace std {
using namespace ::cuda::std;

template <class T, size_t N> struct array;
template <size_t N> class bitset;
template <class T> class complex;
template <class... T> class tuple;

// With no alignment given, libstdc++ takes the largest, and libcu++ goes by the size.
template <size_t Size, size_t Alignment = 16> struct aligned_storage {
  union type {
    alignas(Alignment) unsigned char __data[Size];
  };
};
template <size_t Size, size_t Alignment = 16>
using aligned_storage_t = typename aligned_storage<Size, Alignment>::type;
}
