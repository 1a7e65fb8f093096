#include "client/check/stable_names.h"

#include <climits>
#include <regex>

#include "common/base/digest.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/launch/demangle.h"
#include "common/launch/names.h"

namespace kiln::checking {
namespace {

// With relocatable code, nvcc starts a static kernel's symbol with an id of its source file, as in
// "__nv_static_23__ab1b0251_5_st_cu__Z1fv__Z1kPi". The number is the id's length.
std::string without_file_id(const std::string& symbol) {
  std::string_view rest = symbol;
  if (!consume(rest, "__nv_static_")) return symbol;
  const std::string_view digits = rest.substr(0, rest.find('_'));
  const std::optional<uint64_t> length = parse_unsigned(digits);
  if (!length || *length >= rest.size() || digits.size() + *length + 2 >= rest.size())
    return symbol;
  return std::string(rest.substr(digits.size() + *length + 2));
}

// CUB, Thrust and libcu++ put their version and the build's architectures into inline namespaces,
// and nvcc puts a hash of the source file into one.
bool is_versioned_namespace(std::string_view name) {
  return name.starts_with("_INTERNAL_") ||
         std::ranges::any_of(std::array{"_V_", "CUB_", "THRUST_", "__"}, [&](const char* prefix) {
           std::string_view rest = name;
           return consume(rest, prefix) && !rest.empty() && is_digit(rest[0]);
         });
}

std::string without_versioned_namespaces(std::string_view name) {
  std::string kept;
  while (!name.empty()) {
    const std::string_view word =
        name.substr(0, std::max<size_t>(1, leading_identifier(name).size()));
    name.remove_prefix(word.size());
    if (!is_versioned_namespace(word) || !consume(name, "::")) kept += word;
  }
  return kept;
}

}  // namespace

std::string library_name(const std::string& path) {
  static const std::regex changing(
      R"(\.(abi3t?|(cpython|pypy|graalpy)[-\w]+)(?=\.so))"                   // Python's ABI tag.
      R"(|[-_.]v?\d+(\.\d+)+(\.?(a|b|rc|dev|post)\d+)*(\+\w+)?(?=[-_.]|$))"  // A version.
      R"(|\.\d+$)"                          // The major version of a shared library.
      R"(|[-_.][0-9a-f]{8,}(?=[-_.]|$))");  // A hash, such as auditwheel adds.
  std::string name = fs::path(path).filename();
  // A member of an archive may have a longer name, on which std::regex could exhaust the stack.
  return name.size() > NAME_MAX ? name : std::regex_replace(name, changing, "");
}

std::string family_name(const v1::CheckedKernel& kernel) {
  const std::string symbol = without_file_id(kernel.kernel().name());
  const std::string name =
      symbol == kernel.kernel().name() ? kernel.kernel().display_name() : display_name(symbol);
  std::string family = without_versioned_namespaces(name.substr(0, name.find('<')));
  return kernel.config().empty() ? family : fmt::format("{} ({})", family, kernel.config());
}

const std::string& KernelDigests::of(const v1::Kernel& kernel) {
  // With three bytes, two kernels of one of vLLM's families had the same digest.
  constexpr size_t kBytes = 4;
  std::string& digest = by_symbol_[kernel.name()];
  if (!digest.empty()) return digest;
  const std::string symbol = without_file_id(kernel.name());
  const std::string name = demangled(symbol);
  // A name that is too long to demangle loses the arguments that tell it from the others.
  const std::string stable = contains(name, "<...>") ? symbol : without_versioned_namespaces(name);
  digest = to_hex(sha256(stable).substr(0, kBytes));
  return digest;
}

}  // namespace kiln::checking
