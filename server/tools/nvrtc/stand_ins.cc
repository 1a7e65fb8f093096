#include "server/tools/nvrtc/stand_ins.h"

#include <map>

#include "common/base/text.h"
#include "server/tools/nvrtc/stand_in_maths.h"

namespace kiln {
namespace {

constexpr std::string_view kLibraryHeaders =
    "algorithm array atomic bit bitset chrono complex concepts expected functional "
    "initializer_list iterator limits mdspan memory numbers numeric optional ranges ratio span "
    "tuple type_traits utility variant";

constexpr std::string_view kHostHeaders =
    "any barrier charconv codecvt compare condition_variable deque exception execution filesystem "
    "format forward_list fstream future iomanip ios iosfwd iostream istream list locale map mutex "
    "ostream queue random regex set shared_mutex sstream stack stdexcept streambuf string "
    "string_view system_error thread typeindex typeinfo unordered_map unordered_set valarray "
    "vector "
    "cctype cerrno cfenv clocale csetjmp csignal cwchar ctype.h errno.h fenv.h locale.h setjmp.h "
    "signal.h wchar.h dlfcn.h fcntl.h getopt.h malloc.h omp.h pthread.h strings.h unistd.h "
    "sys/mman.h sys/stat.h sys/time.h";

// libcu++ needs C++17 since CUDA 13, and needed C++11 before. The wheels of 12.0 lack it.
constexpr std::string_view kIfLibcudacxx =
    "#if __has_include(<cuda/std/cstddef>) && "
    "(__cplusplus >= 201703L || (__cplusplus >= 201103L && __CUDACC_VER_MAJOR__ < 13))\n";

struct CHeader {
  // It is there as <name.h> and <cname>.
  std::string_view name;
  std::string_view includes;
  // libcu++'s header that has its contents, in the dialects that libcu++ has.
  std::string_view libcudacxx;
  // What C++ also has in std.
  std::string_view globals;
};

// NVRTC itself declares printf, malloc, memcpy, assert and the maths functions.
constexpr CHeader kCHeaders[] = {
    {"assert"},
    {"stdio", "stddef.h", "", "printf size_t"},
    {"stdlib", "stddef.h sys/types.h", "", "malloc free abs labs llabs size_t"},
    {"string", "stddef.h", "", "memcpy memset size_t"},
    {"time", "stddef.h", "", "clock clock_t size_t"},
    {"stdarg"},
    {"stdbool"},
    {"stdalign"},
    {"inttypes", "stdint.h"},
    {"stdint", "", "cstdint"},
    {"limits", "", "climits"},
    {"float", "", "cfloat"},
    {"stddef", "", "cstddef", "size_t ptrdiff_t"},
    {"math", "sys/types.h"},
};

// The 64-bit types are libcu++'s in every dialect, so that symbols do not change with it.
struct Integer {
  std::string_view bits;
  std::string_view type;
  std::string_view largest;
  std::string_view largest_unsigned;
  // For printf.
  std::string_view length;
};

constexpr Integer kIntegers[] = {
    {"8", "char", "127", "255", ""},
    {"16", "short", "32767", "65535", ""},
    {"32", "int", "2147483647", "4294967295U", ""},
    {"64", "long long", "9223372036854775807LL", "18446744073709551615ULL", "ll"},
    {"ptr", "long long", "9223372036854775807LL", "18446744073709551615ULL", "ll"},
    {"max", "long long", "9223372036854775807LL", "18446744073709551615ULL", "ll"},
};

// Macros that neither NVRTC nor every release of libcu++ defines.
struct Macro {
  std::string_view header;
  std::string_view name;
  std::string_view definition;
};

constexpr Macro kMacros[] = {
    {"math", "INFINITY", " (1.0f / 0.0f)"},
    {"math", "NAN", " (0.0f / 0.0f)"},
    {"math", "HUGE_VALF", " (1.0f / 0.0f)"},
    {"math", "HUGE_VAL", " (1.0 / 0.0)"},
    {"math", "MAXFLOAT", " 3.402823466e+38F"},
    {"math", "FP_ILOGB0", " (-2147483647 - 1)"},
    {"math", "FP_ILOGBNAN", " (-2147483647 - 1)"},
    {"stdio", "EOF", " (-1)"},
    {"limits", "MB_LEN_MAX", " 16"},
    {"math", "M_E", " 2.718281828459045235"},
    {"math", "M_LOG2E", " 1.442695040888963407"},
    {"math", "M_LOG10E", " 0.434294481903251828"},
    {"math", "M_LN2", " 0.693147180559945309"},
    {"math", "M_LN10", " 2.302585092994045684"},
    {"math", "M_PI", " 3.141592653589793238"},
    {"math", "M_PI_2", " 1.570796326794896619"},
    {"math", "M_PI_4", " 0.785398163397448310"},
    {"math", "M_1_PI", " 0.318309886183790672"},
    {"math", "M_2_PI", " 0.636619772367581343"},
    {"math", "M_2_SQRTPI", " 1.128379167095512574"},
    {"math", "M_SQRT2", " 1.414213562373095049"},
    {"math", "M_SQRT1_2", " 0.707106781186547524"},
    {"float", "FLT_RADIX", " 2"},
    {"float", "FLT_MANT_DIG", " 24"},
    {"float", "FLT_DIG", " 6"},
    {"float", "FLT_MIN_EXP", " (-125)"},
    {"float", "FLT_MAX_EXP", " 128"},
    {"float", "FLT_MIN_10_EXP", " (-37)"},
    {"float", "FLT_MAX_10_EXP", " 38"},
    {"float", "FLT_MAX", " 3.402823466e+38F"},
    {"float", "FLT_MIN", " 1.175494351e-38F"},
    {"float", "FLT_TRUE_MIN", " 1.401298464e-45F"},
    {"float", "FLT_EPSILON", " 1.192092896e-07F"},
    {"float", "DBL_MANT_DIG", " 53"},
    {"float", "DBL_DIG", " 15"},
    {"float", "DBL_MIN_EXP", " (-1021)"},
    {"float", "DBL_MAX_EXP", " 1024"},
    {"float", "DBL_MIN_10_EXP", " (-307)"},
    {"float", "DBL_MAX_10_EXP", " 308"},
    {"float", "DBL_MAX", " 1.7976931348623157e+308"},
    {"float", "DBL_MIN", " 2.2250738585072014e-308"},
    {"float", "DBL_TRUE_MIN", " 4.9406564584124654e-324"},
    {"float", "DBL_EPSILON", " 2.2204460492503131e-16"},
    {"limits", "CHAR_BIT", " 8"},
    {"limits", "SCHAR_MIN", " (-128)"},
    {"limits", "SCHAR_MAX", " 127"},
    {"limits", "UCHAR_MAX", " 255"},
    {"limits", "CHAR_MIN", " ('\\xff' < 0 ? -128 : 0)"},
    {"limits", "CHAR_MAX", " ('\\xff' < 0 ? 127 : 255)"},
    {"limits", "SHRT_MIN", " (-32768)"},
    {"limits", "SHRT_MAX", " 32767"},
    {"limits", "USHRT_MAX", " 65535"},
    {"limits", "INT_MIN", " (-INT_MAX - 1)"},
    {"limits", "INT_MAX", " 2147483647"},
    {"limits", "UINT_MAX", " 4294967295U"},
    {"limits", "LONG_MIN", " (-LONG_MAX - 1)"},
    {"limits", "LONG_MAX", " 9223372036854775807L"},
    {"limits", "ULONG_MAX", " 18446744073709551615UL"},
    {"limits", "LLONG_MIN", " (-LLONG_MAX - 1)"},
    {"limits", "LLONG_MAX", " 9223372036854775807LL"},
    {"limits", "ULLONG_MAX", " 18446744073709551615ULL"},
    {"stddef", "NULL", " 0"},
    {"stddef", "offsetof", "(type, member) ((size_t)__INTADDR__(&((type*)0)->member))"},
    {"stdlib", "EXIT_SUCCESS", " 0"},
    {"stdlib", "EXIT_FAILURE", " 1"},
    {"stdlib", "RAND_MAX", " 2147483647"},
    {"stdint", "INT8_C", "(n) n"},
    {"stdint", "INT16_C", "(n) n"},
    {"stdint", "INT32_C", "(n) n"},
    {"stdint", "INT64_C", "(n) n##LL"},
    {"stdint", "UINT8_C", "(n) n"},
    {"stdint", "UINT16_C", "(n) n"},
    {"stdint", "UINT32_C", "(n) n##U"},
    {"stdint", "UINT64_C", "(n) n##ULL"},
    {"stdint", "INTMAX_C", "(n) n##LL"},
    {"stdint", "UINTMAX_C", "(n) n##ULL"},
    {"stdint", "PTRDIFF_MAX", " 9223372036854775807L"},
    {"stdint", "PTRDIFF_MIN", " (-PTRDIFF_MAX - 1)"},
    {"stdint", "SIZE_MAX", " 18446744073709551615UL"},
};

// glibc's <stdlib.h> and <math.h> bring these.
constexpr std::string_view kSysTypes = R"(typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
)";

// size_t is `unsigned long` and uint64_t is `unsigned long long`, which are one type to nvcc.
constexpr std::string_view kMixedMinMax = R"(namespace std { namespace __kiln {
template <class A, class B> struct same_width {};
template <> struct same_width<long, long long> { typedef long type; };
template <> struct same_width<long long, long> { typedef long long type; };
template <> struct same_width<unsigned long, unsigned long long> { typedef unsigned long type; };
template <> struct same_width<unsigned long long, unsigned long> { typedef unsigned long long type; };
template <class A, class B>
__device__ constexpr typename same_width<A, B>::type min(A a, B b) { return b < a ? b : a; }
template <class A, class B>
__device__ constexpr typename same_width<A, B>::type max(A a, B b) { return a < b ? b : a; }
} using namespace __kiln; }
)";

// libcu++'s own would be ambiguous with NVRTC's after `using namespace std`, and only calls it.
constexpr std::string_view kOneMemset =
    R"(#if __has_include(<cuda/std/__cstring/memset.h>) && !defined(_CUDA_STD___CSTRING_MEMSET)
#define _CUDA_STD___CSTRING_MEMSET
namespace cuda { namespace std { using ::memset; } }
#endif
)";

using Headers = std::map<std::string, std::string, std::less<>>;

std::string define_once(std::string_view name, std::string_view definition) {
  return fmt::format("#ifndef {0}\n#define {0}{1}\n#endif\n", name, definition);
}

std::string forward_to_libcudacxx(std::string_view name) {
  // Some releases have the header only under a private name.
  return fmt::format(R"(#include <cuda/std/cstddef>
#if __has_include(<cuda/std/{0}>)
#include <cuda/std/{0}>
#elif __has_include(<cuda/std/__{0}_>)
#include <cuda/std/__{0}_>
#endif
namespace std {{ using namespace ::cuda::std; }}
)",
                     name);
}

// For the dialects that libcu++ lacks.
void add_integers(Headers& headers) {
  std::string types;
  std::string in_std;
  std::string limits;
  for (const Integer& integer : kIntegers) {
    const bool sized = is_digit(integer.bits[0]);
    for (const std::string_view kind : {"", "_least", "_fast"}) {
      if (!sized && !kind.empty()) break;
      const std::string name = fmt::format("int{}{}", kind, integer.bits);
      const std::string macro = upper(name);
      types += fmt::format("typedef signed {0} {1}_t;\ntypedef unsigned {0} u{1}_t;\n",
                           integer.type, name);
      in_std += fmt::format("using ::{0}_t; using ::u{0}_t;\n", name);
      limits += define_once(macro + "_MAX", fmt::format(" {}", integer.largest)) +
                define_once(macro + "_MIN", fmt::format(" (-{} - 1)", integer.largest)) +
                define_once("U" + macro + "_MAX", fmt::format(" {}", integer.largest_unsigned));
      for (const char conversion : std::string_view("diouxX")) {
        headers["inttypes.h"] +=
            define_once(fmt::format("PRI{}{}", conversion, replace_all(macro.substr(3), "_", "")),
                        fmt::format(" \"{}{}\"", integer.length, conversion));
      }
    }
  }
  headers["stdint.h"] += fmt::format("{}#else\n{}#endif\n{}", kIfLibcudacxx, types, limits);
  headers["cstdint"] += fmt::format("namespace std {{\n{}}}\n", in_std);
  headers["cinttypes"] += "#include <cstdint>\n";
}

void add_c_header(const CHeader& header, Headers& headers) {
  std::string& c = headers[fmt::format("{}.h", header.name)];
  for (const std::string_view other : split(header.includes, ' '))
    c += fmt::format("#include <{}>\n", other);
  if (!header.libcudacxx.empty())
    c += fmt::format("{}#include <cuda/std/{}>\n#endif\n", kIfLibcudacxx, header.libcudacxx);
  // libcu++ defines both whatever came before, so the spelling must be that of its release.
  if (header.name == "math") {
    c += fmt::format(
        R"({}#ifndef INFINITY
#include <cuda/std/limits>
#if __has_include(<cuda/std/detail/libcxx/include/cmath>)
#define INFINITY _CUDA_VSTD::numeric_limits<float>::infinity()
#define NAN _CUDA_VSTD::numeric_limits<float>::quiet_NaN()
#else
#define INFINITY ::cuda::std::numeric_limits<float>::infinity()
#define NAN ::cuda::std::numeric_limits<float>::quiet_NaN()
#endif
#endif
#endif
)",
        kIfLibcudacxx);
  }
  for (const Macro& macro : kMacros) {
    if (macro.header != header.name) continue;
    c += define_once(macro.name, macro.definition);
    if (macro.name.starts_with("M_"))
      c += define_once(fmt::format("{}f", macro.name), fmt::format("{}f", macro.definition));
  }
  // libcu++'s own maths functions would be ambiguous with NVRTC's after `using namespace std`.
  const std::string name = fmt::format("c{}", header.name);
  const std::string forwarded = header.name == "math"
                                    ? forward_to_libcudacxx("limits") + "#include <type_traits>\n"
                                : header.name == "stdlib" ? forward_to_libcudacxx("cstddef")
                                                          : forward_to_libcudacxx(name);
  std::string& cpp = headers[name] = fmt::format(
      "{}{}#endif\n#include <{}.h>\nnamespace std {{}}\n", kIfLibcudacxx, forwarded, header.name);
  for (const std::string_view global : split(header.globals, ' '))
    cpp += fmt::format("namespace std {{ using ::{}; }}\n", global);
}

Headers make_stand_ins() {
  Headers headers = {
      {"new", ""}, {"memory.h", "#include <string.h>\n"}, {"sys/types.h", std::string(kSysTypes)}};
  for (const std::string_view name : split(kLibraryHeaders, ' '))
    headers.emplace(name, forward_to_libcudacxx(name));
  for (const CHeader& header : kCHeaders) add_c_header(header, headers);
  add_integers(headers);
  headers["algorithm"] += kMixedMinMax;
  headers["math.h"] += maths_for_integers();
  headers["cmath"] += maths_in_std();
  headers["complex"] += maths_for_complex();
  for (const std::string_view name : split(kHostHeaders, ' '))
    headers.emplace(fmt::format("{}/{}", kEmptyHostHeaders, name), "namespace std {}\n");
  for (auto& [name, text] : headers) {
    if (contains(text, "#include <cuda/")) text.insert(0, kOneMemset);
    text.insert(0, "#pragma once\n");
  }
  return headers;
}

const Headers& stand_ins() {
  static const Headers headers = make_stand_ins();
  return headers;
}

}  // namespace

const std::string* find_stand_in(std::string_view name) {
  const auto found = stand_ins().find(name);
  return found == stand_ins().end() ? nullptr : &found->second;
}

std::vector<std::string> stand_ins_that_mention(std::string_view identifier) {
  std::vector<std::string> names;
  for (const auto& [name, text] : stand_ins()) {
    const auto declares = [&, &text = text](std::string_view form) {
      return contains(text, fmt::format(fmt::runtime(form), identifier));
    };
    if (name.ends_with(".h") &&
        std::ranges::any_of(std::array{"#ifndef {}\n", " {};\ntypedef", " {};\n#endif"}, declares))
      names.push_back(name);
  }
  return names;
}

bool is_host_header(std::string_view name) { return has(split(kHostHeaders, ' '), name); }

}  // namespace kiln
