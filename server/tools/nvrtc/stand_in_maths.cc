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
// NVRTC's give an int, and C++'s a bool.
constexpr std::string_view kPredicates = "isfinite isinf isnan signbit";

constexpr std::string_view kPromotion = R"(template <class A, class B> struct promoted {};
#define __KILN_PROMOTED(A, B) typename ::__kiln::promoted<typename ::__kiln::number<A>::type, \
                                                          typename ::__kiln::number<B>::type>::type
template <> struct promoted<float, float> { typedef float type; };
template <> struct promoted<float, double> { typedef double type; };
template <> struct promoted<double, float> { typedef double type; };
template <> struct promoted<double, double> { typedef double type; };
)";

// Since C++11, pow(float, int) and pow(double, int) are pow(double, double). NVRTC still has the
// old overloads, which multiply again and again, and no other overload can be a better match.
constexpr std::string_view kPowGuardNamespace = "__kiln_pow_of_an_int";
constexpr std::string_view kPowGuard = R"(#if __cplusplus >= 201103L && !defined(pow)
inline namespace {} {{
__device__ double pow(float, int);
__device__ double pow(double, int);
}}
#endif
)";

// In std, `pow` takes NVRTC's overloads only for a class or an enum, which they convert.
constexpr std::string_view kPow = R"(using ::powf;
#if __cplusplus < 201103L || defined(pow)
using ::pow;
#else
template <class A, class B,
          char (*)[__is_class(A) || __is_class(B) || __is_enum(A) || __is_enum(B) ? 1 : -1] = nullptr>
__device__ inline auto pow(A a, B b) -> decltype(::pow(a, b)) { return ::pow(a, b); }
template <class A, char (*)[__is_class(A) ? 1 : -1] = nullptr>
__device__ inline auto pow(A a, int b) -> decltype(::pow(a, 1.0f)) { return ::pow(a, float(b)); }
using ::__kiln_promoting::pow;
#endif
)";

// As with libcu++, a function of __half or __nv_bfloat16 gives that type, not a float.
std::string maths_for_halves() {
  std::string text = R"(#if __cplusplus >= 201103L
template <class A> using __kiln_half =
    char (*)[__is_class(A) && sizeof(A) == 2 && !__is_convertible_to(A, long double) ? 1 : -1];
template <class A> __device__ inline A __kiln_narrow(float x) { return A(x); }
template <class A, class R> __device__ inline R __kiln_narrow(R integer) { return integer; }
template <class A, __kiln_half<A> = nullptr> __device__ void nextafter(A, A) = delete;
)";
  const auto add = [&](std::string_view functions, std::string_view parameters,
                       std::string_view arguments) {
    for (const std::string_view function : split(functions, ' ')) {
      if (function == "nextafter") continue;
      text += fmt::format(
          "template <class A, __kiln_half<A> = nullptr> __device__ inline auto {0}({1})\n"
          "    -> decltype(__kiln_narrow<A>(::{0}({2}))) {{ return __kiln_narrow<A>(::{0}({2})); "
          "}}\n",
          function, parameters, arguments);
    }
  };
  add(kUnary, "A a", "float(a)");
  add(kBinary, "A a, A b", "float(a), float(b)");
  add("fma", "A a, A b, A c", "float(a), float(b), float(c)");
  return text + "#endif\n";
}

constexpr std::string_view kPromotingFma = R"(template <class A, class B, class C>
__device__ inline __KILN_PROMOTED(__KILN_PROMOTED(A, B), C) fma(A a, B b, C c) {
  typedef __KILN_PROMOTED(__KILN_PROMOTED(A, B), C) R;
  return ::fma(R(a), R(b), R(c));
}
)";

// What NVRTC lacks.
constexpr std::string_view kWrittenOut = R"(
typedef float float_t;
typedef double double_t;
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

std::string global_maths() {
  std::string text = R"(namespace __kiln {
template <class T, class Result> struct integer {};
template <class T> struct number {};
template <> struct number<float> { typedef float type; };
template <> struct number<double> { typedef double type; };
template <bool Small> struct widest { typedef double type; };
template <> struct widest<true> { typedef float type; };
// A floating-point type, or a class that converts to one.
template <class T, class Result, bool = __is_class(T)> struct real {};
template <class T, class Result> struct real<T, Result, true> { typedef Result type; typedef typename ::__kiln::widest<sizeof(T) <= 4>::type argument; };
template <class Result> struct real<float, Result, false> { typedef Result type; typedef float argument; };
template <class Result> struct real<double, Result, false> { typedef Result type; typedef double argument; };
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
  text += fmt::format("{}}}\n", kPromotion);
  const auto add = [&](std::string_view function, std::string_view result) {
    text += fmt::format(
        "template <class T> __device__ inline typename ::__kiln::integer<T, {1}>::type {0}(T x) "
        "{{ return ::{0}(double(x)); }}\n",
        function, result);
  };
  for (const std::string_view function : split(kUnary, ' ')) add(function, result_of(function));
  text += "namespace __kiln_integral {\n";
  for (const std::string_view function : split(kPredicates, ' ')) add(function, "bool");
  text += "}\n";
  for (const std::string_view function : split(kPredicates, ' '))
    text += fmt::format("using __kiln_integral::{};\n", function);
  // They have a namespace of their own, so that std can take this `pow` without NVRTC's.
  text += "namespace __kiln_promoting {\n";
  for (const std::string_view function : split(kBinary, ' ')) {
    text += fmt::format(
        "template <class A, class B> __device__ inline __KILN_PROMOTED(A, B) {0}(A a, B b) {{\n"
        "  typedef __KILN_PROMOTED(A, B) R;\n  return ::{0}(R(a), R(b));\n}}\n",
        function);
  }
  text += fmt::format("{}}}\n", kPromotingFma);
  for (const std::string_view function : split(kBinary, ' '))
    text += fmt::format("using __kiln_promoting::{};\n", function);
  return text + "using __kiln_promoting::fma;\n" + fmt::format(kPowGuard, kPowGuardNamespace);
}

std::string maths_in_std() {
  std::string text = "namespace std {\n";
  for (const std::string_view functions : {kUnary, kBinary, kOthers}) {
    for (const std::string_view function : split(functions, ' '))
      text += function == "pow" ? std::string(kPow)
                                : fmt::format("using ::{0}; using ::{0}f;\n", function);
  }
  for (const std::string_view function : split(kPredicates, ' ')) {
    text += fmt::format(
        "using ::__kiln_integral::{0};\n"
        "template <class A> __device__ inline typename ::__kiln::real<A, bool>::type {0}(A a) {{\n"
        "  return ::{0}(typename ::__kiln::real<A, bool>::argument(a));\n}}\n",
        function);
  }
  for (const auto& [function, test] : kComparisons) {
    text += fmt::format(
        "template <class A, class B> __device__ inline bool {}(A a, B b, __KILN_PROMOTED(A, B) = "
        "0) "
        "{{ return {}; }}\n",
        function, test);
  }
  return fmt::format("{}{}{}}}\n", text, maths_for_halves(), kWrittenOut);
}

std::string renamed_pow() {
  return R"(__device__ inline float __kiln_pow(float a, float b) { return pow(a, b); }
__device__ inline double __kiln_pow(double a, double b) { return pow(a, b); }
#define pow __kiln_pow
)";
}

bool needs_renamed_pow(const v1::Diagnostic& error) {
  return contains(error.context(), kPowGuardNamespace);
}

}  // namespace kiln
