#include "server/tools/nvrtc/stand_in_maths.h"

#include "common/base/text.h"

namespace kiln {
namespace {

// NVRTC declares each for float and double, and with an f at the end.
constexpr std::string_view kUnary =
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb "
    "lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint rint round sin sinh "
    "sqrt tan tanh tgamma trunc";
constexpr std::string_view kBinary =
    "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";
constexpr std::string_view kOthers = "fma frexp ldexp modf nan remquo scalbln scalbn";
constexpr std::string_view kWithNoFloatName = "isfinite isinf isnan signbit";

constexpr std::string_view kOfComplex =
    "abs acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh";

constexpr std::string_view kPromotion = R"(namespace std {
template <class A, class B, class C = int> struct __kiln_promoted {};
#define __KILN_PROMOTED(A, B) typename __kiln_promoted<typename ::__kiln::number<A>::type, \
                                                       typename ::__kiln::number<B>::type>::type
template <> struct __kiln_promoted<float, float> { typedef float type; };
template <> struct __kiln_promoted<float, double> { typedef double type; };
template <> struct __kiln_promoted<double, float> { typedef double type; };
template <> struct __kiln_promoted<double, double> { typedef double type; };
)";

// NVRTC's pow(float, int) gives a float, where C++11 gives a double. So it is only for classes.
constexpr std::string_view kPow = R"(using ::powf;
#if __cplusplus < 201103L
using ::pow;
#else
template <class A, class B,
          char (*)[__is_class(A) || __is_class(B) || __is_enum(A) || __is_enum(B) ? 1 : -1] = nullptr>
__device__ inline auto pow(A a, B b) -> decltype(::pow(a, b)) { return ::pow(a, b); }
#endif
)";

// nvcc refuses std::exp(__half), and libcu++ gives a half. A silent float would be neither, so the
// call fails here and the program gets libcu++'s headers.
std::string deleted_for_halves() {
  std::string text = R"(#if __cplusplus >= 201103L
template <class A> using __kiln_half =
    char (*)[__is_class(A) && sizeof(A) == 2 && !__is_convertible_to(A, long double) ? 1 : -1];
)";
  for (const auto& [functions, parameters] :
       {std::pair{kUnary, "A"}, {kBinary, "A, A"}, {"fma", "A, A, A"}}) {
    for (const std::string_view function : split(functions, ' ')) {
      text += fmt::format(
          "template <class A, __kiln_half<A> = nullptr> __device__ void {}({}) = delete;\n",
          function, parameters);
    }
  }
  return text + "#endif\n";
}

// What NVRTC lacks.
constexpr std::string_view kWrittenOut = R"(
typedef float float_t;
typedef double double_t;
template <class A, class B, class C>
__device__ inline __KILN_PROMOTED(__KILN_PROMOTED(A, B), C) fma(A a, B b, C c) {
  typedef __KILN_PROMOTED(__KILN_PROMOTED(A, B), C) R;
  return ::fma(R(a), R(b), R(c));
}
template <class A> __device__ inline typename ::__kiln::integer<A, double>::type ldexp(A a, int n) {
  return ::ldexp(double(a), n);
}
__device__ inline float hypot(float a, float b, float c) { return ::norm3df(a, b, c); }
__device__ inline double hypot(double a, double b, double c) { return ::norm3d(a, b, c); }
#ifndef FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#endif
template <class A> __device__ inline int fpclassify(A a, typename ::__kiln::number<A>::type = 0) {
  const typename ::__kiln::number<A>::type x = a;
  const bool tiny = sizeof x == 4 ? ::fabs(x) < 1.17549435e-38F : ::fabs(x) < 2.2250738585072014e-308;
  return ::isnan(x) ? FP_NAN : ::isinf(x) ? FP_INFINITE : x == 0 ? FP_ZERO : tiny ? FP_SUBNORMAL : FP_NORMAL;
}
template <class A> __device__ inline bool isnormal(A a, typename ::__kiln::number<A>::type = 0) {
  return std::fpclassify(a) == FP_NORMAL;
}
#if __cplusplus >= 202002L
template <class A> __device__ constexpr typename ::__kiln::number<A>::type lerp(A a, A b, A t) {
  if ((a <= 0 && b >= 0) || (a >= 0 && b <= 0)) return t * b + (1 - t) * a;
  const auto between = t == 1 ? b : a + t * (b - a);
  return (t > 1) == (b > a) ? (between > b ? between : b) : (between < b ? between : b);
}
#endif
)";

constexpr std::pair<std::string_view, std::string_view> kComparisons[] = {
    {"isgreater", "a > b"},
    {"isgreaterequal", "a >= b"},
    {"isless", "a < b"},
    {"islessequal", "a <= b"},
    {"islessgreater", "a < b || a > b"},
    {"isunordered", "a != a || b != b"}};

std::string_view result_of(std::string_view function) {
  if (function == "ilogb") return "int";
  if (function == "llrint" || function == "llround") return "long long";
  return function == "lrint" || function == "lround" ? "long" : "double";
}

}  // namespace

std::string maths_for_integers() {
  std::string text = R"(namespace __kiln {
template <class T, class Result> struct integer {};
template <class T> struct number {};
template <> struct number<float> { typedef float type; };
template <> struct number<double> { typedef double type; };
)";
  for (const std::string_view type :
       split("bool,char,signed char,unsigned char,short,unsigned short,int,unsigned,long,"
             "unsigned long,long long,unsigned long long",
             ',')) {
    text += fmt::format(
        "template <class Result> struct integer<{0}, Result> {{ typedef Result type; }};\n"
        "template <> struct number<{0}> {{ typedef double type; }};\n",
        type);
  }
  text += "}\n";
  const auto add = [&](std::string_view function, std::string_view result) {
    text += fmt::format(
        "template <class T> __device__ inline typename ::__kiln::integer<T, {1}>::type {0}(T x) "
        "{{ return ::{0}(double(x)); }}\n",
        function, result);
  };
  for (const std::string_view function : split(kUnary, ' ')) add(function, result_of(function));
  for (const std::string_view function : {"isfinite", "isinf", "isnan", "signbit"})
    add(function, "bool");
  return text;
}

std::string maths_in_std() {
  std::string text(kPromotion);
  for (const std::string_view functions : {kUnary, kBinary, kOthers}) {
    for (const std::string_view function : split(functions, ' '))
      text += function == "pow" ? std::string(kPow)
                                : fmt::format("using ::{0}; using ::{0}f;\n", function);
  }
  for (const std::string_view function : split(kWithNoFloatName, ' '))
    text += fmt::format("using ::{};\n", function);
  for (const std::string_view function : split(kBinary, ' ')) {
    text += fmt::format(
        "template <class A, class B> __device__ inline __KILN_PROMOTED(A, B) {0}(A a, B b) {{\n"
        "  typedef __KILN_PROMOTED(A, B) R;\n  return ::{0}(R(a), R(b));\n}}\n",
        function);
  }
  for (const auto& [function, test] : kComparisons) {
    text += fmt::format(
        "template <class A, class B> __device__ inline bool {}(A a, B b, __KILN_PROMOTED(A, B) = "
        "0) "
        "{{ return {}; }}\n",
        function, test);
  }
  return fmt::format("{}{}{}#undef __KILN_PROMOTED\n}}\n", text, deleted_for_halves(), kWrittenOut);
}

std::string maths_for_complex() {
  // Less specialised than libcu++'s, so that a call which finds both is not ambiguous.
  std::string text = R"(#include <cmath>
namespace std {
template <class Z> struct __kiln_complex { static const bool value = false; };
template <class T> struct __kiln_complex< ::cuda::std::complex<T> > { static const bool value = true; };
template <class A, class B, typename enable_if<__kiln_complex<A>::value || __kiln_complex<B>::value, int>::type = 0>
__device__ inline auto pow(const A& a, const B& b) -> decltype(::cuda::std::pow(a, b)) {
  return ::cuda::std::pow(a, b);
}
)";
  for (const std::string_view function : split(kOfComplex, ' ')) {
    text += fmt::format(
        "template <class Z, typename enable_if<__kiln_complex<Z>::value, int>::type = 0>\n"
        "__device__ inline auto {0}(const Z& z) -> decltype(::cuda::std::{0}(z)) "
        "{{ return ::cuda::std::{0}(z); }}\n",
        function);
  }
  return text + "}\n";
}

}  // namespace kiln
