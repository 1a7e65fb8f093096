#include "server/tools/nvrtc/stand_ins.h"

#include <map>

#include "common/base/text.h"
#include "server/tools/nvrtc/stand_in_integers.h"
#include "server/tools/nvrtc/stand_in_macros.h"
#include "server/tools/nvrtc/stand_in_maths.h"
#include "server/tools/nvrtc/stand_in_texts.h"

namespace kiln {
namespace {

constexpr std::string_view kStandInsSeenAs = "/kiln/std";
constexpr std::string_view kWrappersFolder = "/<wrappers>";
constexpr std::string_view kHostFolder = "/<host>";
constexpr std::string_view kCommonHeader = "bits/kiln_common.h";
constexpr std::string_view kRenamedPowHeader = "bits/kiln_pow.h";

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
    {"stdint", kIntegersHeader},
    {"limits", "", "climits"},
    {"float", "", "cfloat"},
    {"stddef", "", "cstddef", "size_t ptrdiff_t"},
    {"math", "bits/kiln_integers.h sys/types.h", "", "abs"},
};

// glibc's <stdlib.h> and <math.h> bring these.
constexpr std::string_view kSysTypesName = "sys/types.h";
constexpr std::string_view kSysTypes = R"(typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
)";

// Code that was written for NVRTC's own types may mix uint64_t with `unsigned long long`.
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

// libcu++ defines both whatever came before, so the spelling must be that of its release.
constexpr std::string_view kInfinityOfOldLibcudacxx =
    R"(#if __has_include(<cuda/std/detail/libcxx/include/cmath>) && !defined(INFINITY)
#include <cuda/std/limits>
#define INFINITY _CUDA_VSTD::numeric_limits<float>::infinity()
#define NAN _CUDA_VSTD::numeric_limits<float>::quiet_NaN()
#endif
)";
constexpr std::string_view kInfinityOfNewLibcudacxx = R"(#ifndef INFINITY
#include <cuda/std/limits>
#define INFINITY ::cuda::std::numeric_limits<float>::infinity()
#define NAN ::cuda::std::numeric_limits<float>::quiet_NaN()
#endif
)";

// Before CUDA 12.9, libcu++ defines both as doubles.
constexpr std::string_view kInfinityAsFloat =
    R"(#if defined(_LIBCUDACXX_CMATH) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 9
#undef INFINITY
#undef NAN
#define INFINITY _CUDA_VSTD::numeric_limits<float>::infinity()
#define NAN _CUDA_VSTD::numeric_limits<float>::quiet_NaN()
#endif
)";

// Before CUDA 12.6, libcu++ gives its algorithms only under a private name or with its containers.
constexpr std::string_view kAlgorithmsOfOldLibcudacxx =
    R"(#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 6 && __has_include(<cuda/std/array>)
#include <cuda/std/array>
#if __CUDACC_VER_MINOR__ == 5
#include <cuda/std/__algorithm>
#endif
#endif
)";

// GCC's has a long long and a long double, each aligned as itself.
constexpr std::string_view kMaxAlign =
    "namespace std { struct __attribute__((aligned(16))) max_align_t { char __bytes[32]; }; }\n";

// libcu++'s headers of these names do not bring its integer types or its class templates.
constexpr std::string_view kSmallHeaders =
    "cassert cfloat climits cstdalign cstdarg cstdbool cstddef cstdio initializer_list";

// <tuple> and <array> declare `get` and `swap` in std itself, which would hide libcu++'s.
constexpr std::string_view kHeadersWithGet = "ranges tuple utility variant";
constexpr std::string_view kUnhideGet =
    "#include <cuda/std/utility>\n"
    "namespace std { using ::cuda::std::get; using ::cuda::std::swap; }\n";

// In libstdc++, the first of each pair includes the others, and programs lean on that.
constexpr std::pair<std::string_view, std::string_view> kBroughtAlong[] = {
    {"functional", "array tuple"},
    {"memory", "tuple"},
    {"ranges", "array tuple"},
    {"span", "array"}};

using Headers = std::map<std::string, std::string, std::less<>>;

std::string include_lines(std::string_view names) {
  std::string lines;
  for (const std::string_view name : split(names, ' '))
    lines += fmt::format("#include <{}>\n", name);
  return lines;
}

std::string forward_to_libcudacxx(std::string_view name) {
  // Some releases have the header only under a private name.
  return fmt::format(R"({1}#include <cuda/std/cstddef>
#if __has_include(<cuda/std/{0}>)
#include <cuda/std/{0}>
#elif __has_include(<cuda/std/__{0}_>)
#include <cuda/std/__{0}_>
#endif
namespace std {{ using namespace ::cuda::std; }}
)",
                     name, has_word(kSmallHeaders, name) ? "" : include_lines(kCommonHeader));
}

void add_c_header(const CHeader& header, Headers& headers) {
  std::string& c = headers[fmt::format("{}.h", header.name)] = include_lines(header.includes);
  if (!header.libcudacxx.empty())
    c += fmt::format("{}#include <cuda/std/{}>\n#endif\n", kIfLibcudacxx, header.libcudacxx);
  if (header.name == "math") {
    c += fmt::format("{}{}{}#endif\n", kIfLibcudacxx, kInfinityOfOldLibcudacxx,
                     kInfinityOfNewLibcudacxx);
  }
  c += macros_of(header.name);

  const std::string name = fmt::format("c{}", header.name);
  std::string forwarded = forward_to_libcudacxx(name);
  // libcu++'s own maths functions would be ambiguous with NVRTC's after `using namespace std`.
  if (name == "cmath") forwarded = forward_to_libcudacxx("limits") + "#include <type_traits>\n";
  if (name == "cstdlib") forwarded = forward_to_libcudacxx("cstddef");
  if (name == "cstdint")
    forwarded = include_lines(kIntegersHeader) + forward_to_libcudacxx("cstddef");
  std::string& cpp = headers[name] = fmt::format(
      "{}{}#endif\n#include <{}.h>\nnamespace std {{}}\n", kIfLibcudacxx, forwarded, header.name);
  for (const std::string_view global : split(header.globals, ' '))
    cpp += fmt::format("namespace std {{ using ::{}; }}\n", global);
}

// Adds the types that libcu++ lays out otherwise than libstdc++ does.
void add_host_layouts(Headers& headers) {
  for (const std::string_view name : split(kHeadersWithGet, ' '))
    headers[std::string(name)] += kUnhideGet;
  for (const auto& [name, text] : kStandInTexts) {
    if (name == "common") {
      headers.emplace(kCommonHeader,
                      include_lines(kIntegersHeader) + "#include <cstddef>\n" + std::string(text));
    } else {
      headers[std::string(name)] +=
          fmt::format("#if __has_include(<cuda/std/{}>)\n{}#endif\n", name, text);
    }
  }
  for (const auto& [name, others] : kBroughtAlong)
    headers[std::string(name)] += include_lines(others);
  headers["cstddef"] += kMaxAlign;
}

Headers make_stand_ins() {
  Headers headers = {{"new", ""}};
  for (const std::string_view name : split(kLibraryHeaders, ' '))
    headers.emplace(name, forward_to_libcudacxx(name));
  for (const CHeader& header : kCHeaders) add_c_header(header, headers);
  headers.emplace("memory.h", "#include <string.h>\n");
  headers.emplace(kSysTypesName, kSysTypes);
  headers.emplace(kIntegersHeader, integer_types(kIfLibcudacxx));
  headers.emplace(kRenamedPowHeader, renamed_pow());
  headers["limits.h"] += limits_of_longs();
  // NVRTC's is an int, which has the wrong size among the arguments of printf.
  headers["stddef.h"] += "#undef NULL\n#define NULL 0L\n";
  headers["cstdint"] += integer_types_in_std();
  headers["inttypes.h"] += integer_formats();
  headers["cinttypes"] += "#include <cstdint>\n";
  headers["algorithm"].append(kAlgorithmsOfOldLibcudacxx).append(kMixedMinMax);
  headers["math.h"] += global_maths();
  headers["cmath"] += maths_in_std();
  add_host_layouts(headers);
  for (auto& [name, text] : headers) {
    if (contains(text, "#include <cuda/")) text.insert(0, kOneMemset).append(kInfinityAsFloat);
    text.insert(0, "#pragma once\n");
  }
  for (auto& [name, text] : wrappers_of_nvidias_headers())
    headers.emplace(fmt::format("{}/{}", kWrappersFolder.substr(1), name), std::move(text));
  return headers;
}

const Headers& all_stand_ins() {
  static const Headers headers = make_stand_ins();
  return headers;
}

Mount stand_in_folder(std::string_view seen, std::string_view real) {
  return {std::string(seen), std::string(real), "<kiln>", FileOwner::kStandIn};
}

}  // namespace

std::vector<Mount> leading_stand_in_folders(StandIns stand_ins) {
  if (!stand_ins.host_integers_everywhere) return {};
  return {stand_in_folder("/kiln/wrappers", kWrappersFolder)};
}

std::vector<Mount> stand_in_folders(StandIns stand_ins) {
  std::vector<Mount> folders = {stand_in_folder(kStandInsSeenAs, "")};
  if (stand_ins.empty_host_headers) folders.push_back(stand_in_folder("/kiln/host", kHostFolder));
  return folders;
}

std::vector<std::string> stand_in_options(StandIns stand_ins, uint32_t cuda_version) {
  std::vector<std::string> options;
  const auto include = [&](std::string_view header) {
    options.push_back(fmt::format("--pre-include={}/{}", kStandInsSeenAs, header));
  };
  // An older libcu++ includes its <cstdint> by a relative path, which no wrapper can intercept.
  if (stand_ins.host_integers_everywhere && cuda_version < 12060) include(kIntegersHeader);
  if (stand_ins.renamed_pow) include(kRenamedPowHeader);
  return options;
}

const std::string* find_stand_in(std::string_view path) {
  static const std::string empty = "#pragma once\nnamespace std {}\n";
  const bool is_hosts = consume(path, kHostFolder);
  consume(path, "/");
  if (is_hosts) return is_host_header(path) ? &empty : nullptr;
  const auto found = all_stand_ins().find(path);
  return found == all_stand_ins().end() ? nullptr : &found->second;
}

std::vector<std::string> stand_ins_that_mention(std::string_view identifier) {
  constexpr std::string_view kDeclarations[] = {"#ifndef {}\n", "#undef {}\n", " {};\ntypedef"};
  std::vector<std::string> names;
  for (const auto& [name, text] : all_stand_ins()) {
    const auto declares = [&, &text = text](std::string_view form) {
      return contains(text, fmt::format(fmt::runtime(form), identifier));
    };
    if (!std::ranges::any_of(kDeclarations, declares)) continue;
    if (name == kIntegersHeader) {
      names.emplace_back("stdint.h");
    } else if (name.ends_with(".h") && !name.starts_with("bits/") && !name.starts_with('<')) {
      names.push_back(name);
    }
  }
  return names;
}

bool has_host_layout(std::string_view name) {
  return name.starts_with("atomic") ||
         has_word("aligned_storage aligned_storage_t array bitset chrono complex max_align_t tuple",
                  name);
}

bool is_host_header(std::string_view name) { return has(split(kHostHeaders, ' '), name); }

}  // namespace kiln
