#include "common/launch/demangle.h"

#include <csetjmp>

#include "common/base/text.h"

// GCC's demangler in the form that prints piece by piece, and so can be stopped: a name of a few
// hundred bytes can stand for gigabytes. See cmake/Demangler.cmake.
using DemanglerSink = void (*)(const char*, size_t, void*);
extern "C" int cplus_demangle_v3_callback(const char*, int options, DemanglerSink, void*);
extern "C" int __gcclibcxx_demangle_callback(const char*, DemanglerSink, void*);

namespace kiln {
namespace {

// The demangler's use of the stack grows with the symbol.
constexpr size_t kLongestSymbol = 4096;
constexpr size_t kLongestText = 32768;

struct DemangledText {
  std::string text;
  std::jmp_buf too_long;
};

void append_piece(const char* piece, size_t size, void* opaque) {
  auto& output = *static_cast<DemangledText*>(opaque);
  // The demangler is C, and owns nothing but its stack.
  if (output.text.size() + size > kLongestText) std::longjmp(output.too_long, 1);
  output.text.append(piece, size);
}

bool demangle_into(const char* symbol, DemangledText& output) {
  if (setjmp(output.too_long) != 0) return false;
#ifdef KILN_LIBIBERTY
  // DMGL_PARAMS and DMGL_NO_RECURSE_LIMIT, without which it refuses a symbol of over 1,024 bytes.
  constexpr int kOptions = 1 | 1 << 18;
  return cplus_demangle_v3_callback(symbol, kOptions, append_piece, &output) != 0;
#else
  return __gcclibcxx_demangle_callback(symbol, append_piece, &output) == 0;
#endif
}

// Builds a short name from the length-prefixed identifiers at the start of the symbol.
std::string without_arguments(const std::string& symbol) {
  std::string_view rest = std::string_view(symbol).substr(2);
  const bool nested = consume(rest, "N");
  std::vector<std::string_view> names;
  while (!rest.empty() && is_digit(rest[0]) && (nested || names.empty())) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const uint64_t length = parse_unsigned(rest.substr(0, digits)).value_or(UINT64_MAX);
    if (length > rest.size() - digits) return symbol;
    names.push_back(rest.substr(digits, length));
    rest.remove_prefix(digits + length);
  }
  return names.empty() ? symbol : join(names, "::") + (rest.starts_with('I') ? "<...>" : "");
}

}  // namespace

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  DemangledText output;
  if (symbol.size() <= kLongestSymbol && demangle_into(symbol.c_str(), output))
    return std::move(output.text);
  return without_arguments(symbol);
}

}  // namespace kiln
