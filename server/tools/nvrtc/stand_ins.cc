#include "server/tools/nvrtc/stand_ins.h"

#include <map>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::string_view kLibraryHeaders =
    "algorithm array atomic bit bitset chrono complex concepts expected functional "
    "initializer_list iterator limits mdspan memory numbers numeric optional ranges ratio span "
    "tuple type_traits utility variant";

// Each is there as <name.h> and <cname>. NVRTC itself declares printf, malloc, memcpy, assert
// and the maths functions.
constexpr std::pair<std::string_view, std::string_view> kCHeaders[] = {
    {"assert", ""},
    {"stdio", "#include <stddef.h>\n"},
    {"stdlib", "#include <stddef.h>\n"},
    {"string", "#include <stddef.h>\n"},
    {"time", "#include <stddef.h>\n"},
    {"stdarg", ""},
    {"stdbool", ""},
    {"stdalign", ""},
    {"inttypes", "#include <stdint.h>\n"},
    {"stdint", "#include <cuda/std/cstdint>\n"},
    {"limits", "#include <cuda/std/climits>\n"},
    {"float", "#include <cuda/std/cfloat>\n"},
    {"stddef", "#include <cuda/std/cstddef>\n"},
    // These releases of libcu++ define both whatever came before, so the spelling must be theirs.
    {"math",
     "#if __has_include(<cuda/std/detail/libcxx/include/cmath>) && !defined(INFINITY)\n"
     "#include <cuda/std/limits>\n"
     "#define INFINITY _CUDA_VSTD::numeric_limits<float>::infinity()\n"
     "#define NAN _CUDA_VSTD::numeric_limits<float>::quiet_NaN()\n"
     "#endif\n"},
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
    {"stdint", "SIZE_MAX", " 18446744073709551615UL"},
};

// What C++ also has in std, of the names that NVRTC declares globally.
constexpr std::pair<std::string_view, std::string_view> kGlobals[] = {
    {"stdio", "printf"},
    {"stdlib", "malloc free abs labs llabs"},
    {"string", "memcpy memset"},
    {"math", "abs"},
};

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

std::map<std::string, std::string, std::less<>> make_stand_ins() {
  const std::string once = "#pragma once\n";
  std::map<std::string, std::string, std::less<>> headers;
  for (const std::string_view name : split(kLibraryHeaders, ' ')) {
    headers.emplace(name, once + forward_to_libcudacxx(name));
  }
  headers.emplace("new", once);
  for (const auto& [name, includes] : kCHeaders) {
    std::string& c = headers[fmt::format("{}.h", name)] = once + std::string(includes);
    for (const Macro& macro : kMacros) {
      if (macro.header != name) continue;
      c += fmt::format("#ifndef {0}\n#define {0}{1}\n#endif\n", macro.name, macro.definition);
    }
    std::string& cpp = headers[fmt::format("c{}", name)] = fmt::format(
        "{}{}#include <{}.h>\n", once, forward_to_libcudacxx(fmt::format("c{}", name)), name);
    for (const auto& [header, globals] : kGlobals) {
      for (const std::string_view global : split(header == name ? globals : "", ' ')) {
        cpp += fmt::format("namespace std {{ using ::{}; }}\n", global);
      }
    }
  }
  return headers;
}

}  // namespace

const std::string* find_stand_in(std::string_view name) {
  static const auto headers = make_stand_ins();
  const auto found = headers.find(name);
  return found == headers.end() ? nullptr : &found->second;
}

}  // namespace kiln
