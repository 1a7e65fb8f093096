#include "server/tools/nvrtc/stand_in_integers.h"

#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln {
namespace {

struct IntegerWidth {
  std::string_view type;
  std::string_view largest;
  std::string_view largest_unsigned;
  // Of a literal.
  std::string_view suffix;
  std::string_view unsigned_suffix;
};

constexpr IntegerWidth kChar = {"char", "127", "255", "", ""};
constexpr IntegerWidth kShort = {"short", "32767", "65535", "", ""};
constexpr IntegerWidth kInt = {"int", "2147483647", "4294967295", "", "U"};
constexpr IntegerWidth kLong = {"long", "9223372036854775807", "18446744073709551615", "L", "UL"};

// Each stands for a signed and an unsigned type: "int8" for int8_t and uint8_t.
constexpr std::pair<std::string_view, IntegerWidth> kIntegers[] = {
    {"int8", kChar},       {"int16", kShort},       {"int32", kInt},       {"int64", kLong},
    {"int_least8", kChar}, {"int_least16", kShort}, {"int_least32", kInt}, {"int_least64", kLong},
    {"int_fast8", kChar},  {"int_fast16", kLong},   {"int_fast32", kLong}, {"int_fast64", kLong},
    {"intptr", kLong},     {"intmax", kLong}};

// The libraries of the toolkit that declare uint64_t by themselves, in cuda_NAME_helpers.h.
constexpr std::string_view kLibrariesWithTypedefs[] = {"pipeline", "awbarrier"};

// libcu++ names its own inline namespace, through macros that were renamed in CUDA 13.1.
constexpr std::string_view kLibcudacxxNamespace = R"(#ifdef _CCCL_BEGIN_NAMESPACE_CUDA_STD
#define __KILN_BEGIN_CUDA_STD _CCCL_BEGIN_NAMESPACE_CUDA_STD
#define __KILN_END_CUDA_STD _CCCL_END_NAMESPACE_CUDA_STD
#else
#define __KILN_BEGIN_CUDA_STD _LIBCUDACXX_BEGIN_NAMESPACE_STD
#define __KILN_END_CUDA_STD _LIBCUDACXX_END_NAMESPACE_STD
#endif
)";

// The form gets the name of each type.
std::string for_each_type(std::string_view form) {
  std::string text;
  for (const auto& [name, width] : kIntegers) {
    for (const std::string_view sign : {"", "u"})
      text += fmt::format(fmt::runtime(form), fmt::format("{}{}_t", sign, name));
  }
  return text;
}

// libcu++ has defined most of these, with its own types.
std::string redefine(std::string_view name, std::string_view definition) {
  return fmt::format("#undef {0}\n#define {0}{1}\n", name, definition);
}

std::string literal_macro(const std::string& name, std::string_view suffix) {
  return redefine(name + "_C", suffix.empty() ? "(n) n" : fmt::format("(n) n##{}", suffix));
}

std::string signed_limits(const std::string& name, const IntegerWidth& width) {
  return redefine(name + "_MAX", fmt::format(" {}{}", width.largest, width.suffix)) +
         redefine(name + "_MIN", fmt::format(" (-{}{} - 1)", width.largest, width.suffix));
}

std::string unsigned_limit(const std::string& name, const IntegerWidth& width) {
  return redefine(name + "_MAX",
                  fmt::format(" {}{}", width.largest_unsigned, width.unsigned_suffix));
}

}  // namespace

std::string integer_types(std::string_view if_libcudacxx) {
  std::string text = R"(
#if defined(_CUDA_STD_CSTDINT) || defined(_LIBCUDACXX_CSTDINT) || \
    defined(_CUDA_PIPELINE_HELPERS_H_) || defined(_CUDA_AWBARRIER_HELPERS_H_)
#error "NVIDIA's headers have declared int64_t unlike the host's: include <stdint.h> before them"
#endif
)";
  // libcu++ declares its types under other names here, and is not read again.
  text +=
      fmt::format("{}{}#include <cuda/std/cstdint>\n{}#endif\n", if_libcudacxx,
                  for_each_type("#define {0} __libcudacxx_{0}\n"), for_each_type("#undef {}\n"));
  for (const auto& [name, width] : kIntegers) {
    const std::string macro = upper(name);
    text +=
        fmt::format("typedef signed {0} {1}_t;\ntypedef unsigned {0} u{1}_t;\n", width.type, name);
    text += signed_limits(macro, width) + unsigned_limit("U" + macro, width);
    if (contains(name, "_") || name == "intptr") continue;
    text += literal_macro(macro, width.suffix) + literal_macro("U" + macro, width.unsigned_suffix);
  }
  text += signed_limits("PTRDIFF", kLong) + unsigned_limit("SIZE", kLong) + limits_of_longs();
  return fmt::format("{}{}{}__KILN_BEGIN_CUDA_STD\n{}__KILN_END_CUDA_STD\n#endif\n", text,
                     if_libcudacxx, kLibcudacxxNamespace, for_each_type("using ::{};\n"));
}

std::string limits_of_longs() {
  constexpr IntegerWidth kLongLong = {"", kLong.largest, kLong.largest_unsigned, "LL", "ULL"};
  return signed_limits("LONG", kLong) + unsigned_limit("ULONG", kLong) +
         signed_limits("LLONG", kLongLong) + unsigned_limit("ULLONG", kLongLong);
}

std::string integer_types_in_std() {
  return fmt::format("namespace std {{\n{}}}\n", for_each_type("using ::{};\n"));
}

std::string integer_formats() {
  std::string text;
  for (const auto& [name, width] : kIntegers) {
    const std::string macro = replace_all(upper(name.substr(3)), "_", "");
    for (const char conversion : std::string_view("diouxX")) {
      text += redefine(fmt::format("PRI{}{}", conversion, macro),
                       fmt::format(" \"{}{}\"", lower(width.suffix), conversion));
    }
  }
  return text;
}

std::vector<std::pair<std::string, std::string>> wrappers_of_nvidias_headers() {
  // int64_t is a macro only while kIntegersHeader includes this very header.
  std::vector<std::pair<std::string, std::string>> wrappers = {
      {"cuda/std/cstdint",
       fmt::format(
           "#ifdef int64_t\n#include_next <cuda/std/cstdint>\n#else\n#include <{}>\n#endif\n",
           kIntegersHeader)}};
  for (const std::string_view library : kLibrariesWithTypedefs) {
    for (const std::string_view part : {"", "_primitives", "_helpers"}) {
      // For any compiler but NVRTC, the helpers include <stdint.h>.
      const std::string name = fmt::format("cuda_{}{}.h", library, part);
      wrappers.emplace_back(name, fmt::format(R"(#include <stdint.h>
#if __has_include(<nv/target>)
#include <nv/target>
#endif
#undef __CUDACC_RTC__
#include_next <cuda_awbarrier_helpers.h>
#include_next <cuda_pipeline_helpers.h>
#define __CUDACC_RTC__ 1
#include_next <{}>
)",
                                              name));
    }
  }
  return wrappers;
}

bool declares_integer_types(std::string_view file) {
  return file.ends_with(kIntegersHeader) ||
         std::ranges::any_of(kLibrariesWithTypedefs, [&](std::string_view library) {
           return base_name(file) == fmt::format("cuda_{}_helpers.h", library);
         });
}

}  // namespace kiln
