#include "server/tools/nvrtc/stand_in_macros.h"

#include "common/base/text.h"

namespace kiln {
namespace {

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
    {"stddef", "offsetof", "(type, member) ((size_t)__INTADDR__(&((type*)0)->member))"},
    {"stdlib", "EXIT_SUCCESS", " 0"},
    {"stdlib", "EXIT_FAILURE", " 1"},
    {"stdlib", "RAND_MAX", " 2147483647"},
    {"limits", "MB_LEN_MAX", " 16"},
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
    {"math", "MAXFLOAT", " 3.402823466e+38F"},
    {"math", "FP_ILOGB0", " (-2147483647 - 1)"},
    {"math", "FP_ILOGBNAN", " (-2147483647 - 1)"},
    {"stdio", "EOF", " (-1)"},
};

// `definition` starts with a space, or with the parameters.
std::string define_once(std::string_view name, std::string_view definition) {
  return fmt::format("#ifndef {0}\n#define {0}{1}\n#endif\n", name, definition);
}

}  // namespace

std::string macros_of(std::string_view header) {
  std::string text;
  for (const Macro& macro : kMacros) {
    if (macro.header != header) continue;
    text += define_once(macro.name, macro.definition);
    if (macro.name.starts_with("M_"))
      text += define_once(fmt::format("{}f", macro.name), fmt::format("{}f", macro.definition));
  }
  return text;
}

}  // namespace kiln
