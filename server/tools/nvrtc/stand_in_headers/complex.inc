// As libstdc++ lays it out: aligned as T is, where libcu++'s complex is aligned to its whole size.
// libcu++ does the arithmetic.
#include <cmath>

namespace std {
template <class T> class complex {
  typedef ::cuda::std::complex<T> __Cuda;
  T __re, __im;

 public:
  typedef T value_type;

  __device__ constexpr complex(const T& re = T(), const T& im = T()) : __re(re), __im(im) {}
  template <class U, typename enable_if<sizeof(U) <= sizeof(T), int>::type = 0>
  __device__ constexpr complex(const complex<U>& z) : __re(z.real()), __im(z.imag()) {}
  template <class U, typename enable_if<(sizeof(U) > sizeof(T)), int>::type = 0>
  explicit __device__ constexpr complex(const complex<U>& z) : __re(z.real()), __im(z.imag()) {}
  __device__ constexpr complex(const __Cuda& z) : __re(z.real()), __im(z.imag()) {}
  __device__ constexpr operator __Cuda() const { return __Cuda(__re, __im); }
  __device__ constexpr __Cuda __cuda() const { return __Cuda(__re, __im); }

  __device__ constexpr T real() const { return __re; }
  __device__ constexpr T imag() const { return __im; }
  __KILN_CONSTEXPR void real(T re) { __re = re; }
  __KILN_CONSTEXPR void imag(T im) { __im = im; }

  __KILN_CONSTEXPR complex& operator=(const T& re) { return *this = complex(re); }
  template <class U> __KILN_CONSTEXPR complex& operator=(const complex<U>& z) { return *this = complex(z); }

#define __KILN_ARITHMETIC(op, assign)                                                                \
  friend __KILN_CONSTEXPR complex operator op(const complex& a, const complex& b) { return a.__cuda() op b.__cuda(); } \
  friend __KILN_CONSTEXPR complex operator op(const complex& a, const T& b) { return a.__cuda() op b; } \
  friend __KILN_CONSTEXPR complex operator op(const T& a, const complex& b) { return a op b.__cuda(); } \
  __KILN_CONSTEXPR complex& operator assign(const T& b) { return *this = *this op b; }               \
  __KILN_CONSTEXPR complex& operator assign(const complex& b) { return *this = *this op b; }         \
  template <class U> __KILN_CONSTEXPR complex& operator assign(const complex<U>& b) {                \
    return *this = *this op complex(b);                                                              \
  }
  __KILN_ARITHMETIC(+, +=) __KILN_ARITHMETIC(-, -=) __KILN_ARITHMETIC(*, *=) __KILN_ARITHMETIC(/, /=)
#undef __KILN_ARITHMETIC

  friend __device__ constexpr complex operator+(const complex& z) { return z; }
  friend __device__ constexpr complex operator-(const complex& z) { return complex(-z.__re, -z.__im); }
  friend __device__ constexpr bool operator==(const complex& a, const complex& b) {
    return a.__re == b.__re && a.__im == b.__im;
  }
  friend __device__ constexpr bool operator!=(const complex& a, const complex& b) { return !(a == b); }
};

// These have overloads for real numbers too, which <cmath> does not hide.
using ::cuda::std::arg;
using ::cuda::std::conj;
using ::cuda::std::imag;
using ::cuda::std::norm;
using ::cuda::std::proj;
using ::cuda::std::real;

#define __KILN_FUNCTION(CONSTEXPR, Result, name) \
  template <class T> CONSTEXPR Result name(const complex<T>& z) { return ::cuda::std::name(z.__cuda()); }
__KILN_FUNCTION(__KILN_CONSTEXPR, T, real) __KILN_FUNCTION(__KILN_CONSTEXPR, T, imag)
__KILN_FUNCTION(__KILN_CONSTEXPR, T, norm) __KILN_FUNCTION(__KILN_CONSTEXPR, complex<T>, conj)
__KILN_FUNCTION(__device__ inline, T, abs) __KILN_FUNCTION(__device__ inline, T, arg)
#define __KILN_COMPLEX(name) __KILN_FUNCTION(__device__ inline, complex<T>, name)
__KILN_COMPLEX(acos) __KILN_COMPLEX(acosh) __KILN_COMPLEX(asin) __KILN_COMPLEX(asinh)
__KILN_COMPLEX(atan) __KILN_COMPLEX(atanh) __KILN_COMPLEX(cos) __KILN_COMPLEX(cosh)
__KILN_COMPLEX(exp) __KILN_COMPLEX(log) __KILN_COMPLEX(log10) __KILN_COMPLEX(proj)
__KILN_COMPLEX(sin) __KILN_COMPLEX(sinh) __KILN_COMPLEX(sqrt) __KILN_COMPLEX(tan) __KILN_COMPLEX(tanh)
#undef __KILN_COMPLEX
#undef __KILN_FUNCTION

template <class T> __device__ inline complex<T> polar(const T& length, const T& angle = T()) {
  return ::cuda::std::polar(length, angle);
}

#define __KILN_POW(A, B, a_value, b_value)                                                   \
  template <class T, class U> __device__ inline auto pow(const A& a, const B& b)             \
      -> complex<typename decltype(::cuda::std::pow(a_value, b_value))::value_type> {        \
    return ::cuda::std::pow(a_value, b_value);                                               \
  }
__KILN_POW(complex<T>, complex<U>, a.__cuda(), b.__cuda())
__KILN_POW(complex<T>, U, a.__cuda(), +b)
__KILN_POW(T, complex<U>, +a, b.__cuda())
#undef __KILN_POW
}
