// As libstdc++ lays it out: an array of no elements has one byte, where libcu++'s has an element.
#include <utility>
#if __has_include(<cuda/std/iterator>)
#include <iterator>
#endif

namespace __kiln {
template <class T, size_t N> struct array_storage { typedef T type[N]; };
template <class T> struct array_storage<T, 0> {
  struct type {
    __device__ constexpr operator T*() const { return nullptr; }
  };
};
}

namespace std {
template <class T, size_t N> struct array {
  typedef T value_type;
  typedef T& reference;
  typedef const T& const_reference;
  typedef T* pointer;
  typedef const T* const_pointer;
  typedef T* iterator;
  typedef const T* const_iterator;
  typedef ::cuda::std::reverse_iterator<T*> reverse_iterator;
  typedef ::cuda::std::reverse_iterator<const T*> const_reverse_iterator;
  typedef size_t size_type;
  typedef ptrdiff_t difference_type;

  typename ::__kiln::array_storage<T, N>::type __elements;

  __device__ constexpr size_t size() const noexcept { return N; }
  __device__ constexpr size_t max_size() const noexcept { return N; }
  __device__ constexpr bool empty() const noexcept { return N == 0; }

#define __KILN_ACCESSORS(CONSTEXPR, CONST, Reverse)                                   \
  CONSTEXPR CONST T* data() CONST noexcept { return __elements; }                     \
  CONSTEXPR CONST T& operator[](size_t i) CONST noexcept { return data()[i]; }        \
  CONSTEXPR CONST T& at(size_t i) CONST { return i < N ? data()[i] : (__trap(), *data()); } \
  CONSTEXPR CONST T& front() CONST noexcept { return data()[0]; }                     \
  CONSTEXPR CONST T& back() CONST noexcept { return data()[N - 1]; }                  \
  CONSTEXPR CONST T* begin() CONST noexcept { return data(); }                        \
  CONSTEXPR CONST T* end() CONST noexcept { return data() + N; }                      \
  CONSTEXPR Reverse rbegin() CONST noexcept { return Reverse(end()); }                \
  CONSTEXPR Reverse rend() CONST noexcept { return Reverse(begin()); }
  __KILN_ACCESSORS(__KILN_CONSTEXPR, , reverse_iterator)
  __KILN_ACCESSORS(__device__ constexpr, const, const_reverse_iterator)
#undef __KILN_ACCESSORS
  __device__ constexpr const T* cbegin() const noexcept { return begin(); }
  __device__ constexpr const T* cend() const noexcept { return end(); }
  __KILN_CONSTEXPR const_reverse_iterator crbegin() const noexcept { return rbegin(); }
  __KILN_CONSTEXPR const_reverse_iterator crend() const noexcept { return rend(); }

  __KILN_CONSTEXPR void fill(const T& value) {
    for (T& element : *this) element = value;
  }
  __KILN_CONSTEXPR void swap(array& other) {
    using ::cuda::std::swap;
    for (size_t i = 0; i != N; ++i) swap(data()[i], other[i]);
  }

  friend __KILN_CONSTEXPR bool operator==(const array& a, const array& b) {
    for (size_t i = 0; i != N; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }
  friend __KILN_CONSTEXPR bool operator<(const array& a, const array& b) {
    for (size_t i = 0; i != N; ++i) {
      if (a[i] < b[i]) return true;
      if (b[i] < a[i]) return false;
    }
    return false;
  }
  friend __KILN_CONSTEXPR bool operator!=(const array& a, const array& b) { return !(a == b); }
  friend __KILN_CONSTEXPR bool operator>(const array& a, const array& b) { return b < a; }
  friend __KILN_CONSTEXPR bool operator<=(const array& a, const array& b) { return !(b < a); }
  friend __KILN_CONSTEXPR bool operator>=(const array& a, const array& b) { return !(a < b); }
  friend __KILN_CONSTEXPR void swap(array& a, array& b) { a.swap(b); }
};

#define __KILN_GET(CONST, REFERENCE)                                                      \
  template <size_t I, class T, size_t N>                                                  \
  __device__ constexpr CONST T REFERENCE get(CONST array<T, N> REFERENCE from) noexcept { \
    static_assert(I < N, "the index is past the end of the array");                       \
    return static_cast<CONST T REFERENCE>(from.__elements[I]);                            \
  }
__KILN_GET(, &) __KILN_GET(, &&) __KILN_GET(const, &) __KILN_GET(const, &&)
#undef __KILN_GET

#if __cplusplus >= 201703L
template <class T, class... U> __device__ array(T, U...) -> array<T, 1 + sizeof...(U)>;
#endif
#if __cplusplus >= 201402L
template <class T, class From, size_t... I>
__device__ constexpr array<T, sizeof...(I)> __to_array(From&& from, index_sequence<I...>) {
  return {{static_cast<From&&>(from)[I]...}};
}
template <class T, size_t N> __device__ constexpr array<remove_cv_t<T>, N> to_array(T (&from)[N]) {
  return std::__to_array<remove_cv_t<T>>(from, make_index_sequence<N>());
}
template <class T, size_t N> __device__ constexpr array<remove_cv_t<T>, N> to_array(T (&&from)[N]) {
  return std::__to_array<remove_cv_t<T>>(std::move(from), make_index_sequence<N>());
}
#endif
}

// libcu++ declares these two in both namespaces, since structured bindings look in std.
#define __KILN_TUPLE_TRAITS(CONST)                                                             \
  template <class T, size_t N>                                                                 \
  struct tuple_size<CONST ::std::array<T, N>> : ::cuda::std::integral_constant<size_t, N> {};  \
  template <size_t I, class T, size_t N> struct tuple_element<I, CONST ::std::array<T, N>> {   \
    typedef CONST T type;                                                                      \
  };
__KILN_BEGIN_CUDA_STD __KILN_TUPLE_TRAITS() __KILN_END_CUDA_STD
#if __cplusplus >= 201703L
namespace std { __KILN_TUPLE_TRAITS() __KILN_TUPLE_TRAITS(const) }
#endif
#undef __KILN_TUPLE_TRAITS

#if __cplusplus >= 201703L && __has_include(<cuda/std/span>)
#include <cuda/std/span>
__KILN_BEGIN_CUDA_STD
template <class T, size_t N> __device__ span(::std::array<T, N>&) -> span<T, N>;
template <class T, size_t N> __device__ span(const ::std::array<T, N>&) -> span<const T, N>;
__KILN_END_CUDA_STD
#endif
