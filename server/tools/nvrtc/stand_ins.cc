#include "server/tools/nvrtc/stand_ins.h"

#include <map>

#include "common/base/text.h"
#include "server/tools/nvrtc/stand_in_macros.h"
#include "server/tools/nvrtc/stand_in_maths.h"

namespace kiln {
namespace {

constexpr std::string_view kFullSetSeenAs = "/kiln/std";
constexpr std::string_view kForwardingFolder = "/<libcu++>";
constexpr std::string_view kHostFolder = "/<host>";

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
    {"math", "sys/types.h", "", "abs"},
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

// glibc's <stdlib.h> and <math.h> bring these.
constexpr std::string_view kSysTypesName = "sys/types.h";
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

using Headers = std::map<std::string, std::string, std::less<>>;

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

void add_c_header(const CHeader& header, bool full, Headers& headers) {
  std::string& c = headers[fmt::format("{}.h", header.name)];
  for (const std::string_view other : split(header.includes, ' ')) {
    if (full || other != kSysTypesName) c += fmt::format("#include <{}>\n", other);
  }
  if (!header.libcudacxx.empty())
    c += fmt::format("{}#include <cuda/std/{}>\n#endif\n", kIfLibcudacxx, header.libcudacxx);
  if (header.name == "math") {
    c += fmt::format("{}{}{}#endif\n", kIfLibcudacxx, kInfinityOfOldLibcudacxx,
                     full ? kInfinityOfNewLibcudacxx : "");
  }
  c += common_macros_of(header.name);
  if (full) c += further_macros_of(header.name);

  const std::string name = fmt::format("c{}", header.name);
  std::string forwarded = forward_to_libcudacxx(name);
  // libcu++'s own maths functions would be ambiguous with NVRTC's after `using namespace std`.
  if (full && name == "cmath")
    forwarded = forward_to_libcudacxx("limits") + "#include <type_traits>\n";
  if (full && name == "cstdlib") forwarded = forward_to_libcudacxx("cstddef");
  std::string& cpp = headers[name] = fmt::format(
      "{}{}#endif\n#include <{}.h>\nnamespace std {{}}\n", kIfLibcudacxx, forwarded, header.name);
  for (const std::string_view global : split(header.globals, ' '))
    cpp += fmt::format("namespace std {{ using ::{}; }}\n", global);
}

Headers make_set(bool full) {
  Headers headers = {{"new", ""}};
  for (const std::string_view name : split(kLibraryHeaders, ' '))
    headers.emplace(name, forward_to_libcudacxx(name));
  for (const CHeader& header : kCHeaders) add_c_header(header, full, headers);
  if (full) {
    headers.emplace("memory.h", "#include <string.h>\n");
    headers.emplace(kSysTypesName, kSysTypes);
    add_integers(headers);
    headers["algorithm"] += kMixedMinMax;
    headers["math.h"] += maths_for_integers();
    headers["cmath"] += maths_in_std();
    headers["complex"] += maths_for_complex();
  }
  for (auto& [name, text] : headers) {
    if (contains(text, "#include <cuda/")) text.insert(0, kOneMemset);
    text.insert(0, "#pragma once\n");
  }
  return headers;
}

const Headers& full_set() {
  static const Headers headers = make_set(true);
  return headers;
}

const Headers& forwarding_set() {
  static const Headers headers = make_set(false);
  return headers;
}

const std::string* find_in(const Headers& headers, std::string_view name) {
  const auto found = headers.find(name);
  return found == headers.end() ? nullptr : &found->second;
}

}  // namespace

std::vector<Mount> stand_in_folders(StandIns set) {
  const auto folder = [](std::string_view seen, std::string_view real) {
    return Mount{std::string(seen), std::string(real), "<kiln>", FileOwner::kStandIn};
  };
  if (set == StandIns::kForwarding) return {folder("/kiln/forward", kForwardingFolder)};
  if (set == StandIns::kFull) return {folder(kFullSetSeenAs, "")};
  return {folder(kFullSetSeenAs, ""), folder("/kiln/host", kHostFolder)};
}

const std::string* find_stand_in(std::string_view path) {
  static const std::string empty = "#pragma once\nnamespace std {}\n";
  const bool is_hosts = consume(path, kHostFolder);
  const bool forwards = consume(path, kForwardingFolder);
  consume(path, "/");
  if (is_hosts) return is_host_header(path) ? &empty : nullptr;
  return find_in(forwards ? forwarding_set() : full_set(), path);
}

bool does_more_than_forward(const LookUp& look_up) {
  std::string_view name = look_up.path;
  if (look_up.sha256.empty() || !consume(name, kFullSetSeenAs) || !consume(name, "/")) return false;
  const std::string* full = find_in(full_set(), name);
  const std::string* forwarding = find_in(forwarding_set(), name);
  return full == nullptr || forwarding == nullptr || *full != *forwarding;
}

std::vector<std::string> stand_ins_that_mention(std::string_view identifier) {
  std::vector<std::string> names;
  for (const auto& [name, text] : full_set()) {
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
