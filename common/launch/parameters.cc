#include "common/launch/parameters.h"

#include <unordered_map>
#include <utility>

#include "common/base/text.h"
#include "common/binary/ptx.h"
#include "common/launch/demangle.h"

namespace kiln {
namespace {

// In the order of Parameter::Kind.
constexpr std::string_view kKindLetters = "?ifs";

// For a declaration such as ".param .u64 .ptr .align 1 k_param_0".
char letter_of_ptx_parameter(std::string_view declaration) {
  if (contains(declaration, "[")) return 's';
  // The types .b32 and .b64 say nothing, and some compilers give them to every parameter.
  for (const std::string_view bits : {"8", "16", "32", "64"}) {
    const auto is_of = [&](char letter) {
      return contains(declaration, fmt::format(".{}{}", letter, bits));
    };
    if (is_of('f')) return 'f';
    if (is_of('u') || is_of('s')) return 'i';
  }
  return '?';
}

v1::Parameter::Kind kind_of_type(std::string_view type) {
  if (type == "float" || type == "double") return v1::Parameter::FLOATING_POINT;
  constexpr std::string_view kIntegerWords = "bool char short int long signed unsigned";
  const auto is_integer_word = [&](std::string_view word) { return has_word(kIntegerWords, word); };
  const bool is_pointer = type.ends_with('*') || type.ends_with("* restrict");
  return is_pointer || std::ranges::all_of(split(type, ' '), is_integer_word)
             ? v1::Parameter::INTEGER
             : v1::Parameter::KIND_UNSPECIFIED;
}

}  // namespace

ParameterKinds parameter_kinds_in(std::string_view ptx) {
  ParameterKinds kinds;
  for (const PtxKernel& kernel : kernels_declared_in(ptx)) {
    if (kernel.parameters.empty()) continue;
    kinds.append(kernel.name).append(" ");
    for (const std::string& parameter : kernel.parameters)
      kinds += letter_of_ptx_parameter(parameter);
    kinds += '\n';
  }
  return kinds;
}

ParameterKinds parameter_kinds_of(const v1::Artifact& artifact) {
  ParameterKinds kinds;
  for (const v1::Kernel& kernel : artifact.kernels()) {
    kinds += kernel.name() + " ";
    for (const v1::Parameter& parameter : kernel.parameters())
      kinds += kKindLetters.at(static_cast<size_t>(parameter.kind()));
    kinds += '\n';
  }
  return kinds;
}

void add_parameter_kinds(std::string_view kinds, v1::Artifact& artifact) {
  std::unordered_map<std::string_view, std::string_view> letters_by_symbol;
  for (const std::string_view line : split(kinds, '\n')) {
    if (const size_t space = line.find(' '); space != std::string_view::npos)
      letters_by_symbol.emplace(line.substr(0, space), line.substr(space + 1));
  }
  for (v1::Kernel& kernel : *artifact.mutable_kernels()) {
    const std::string_view letters = letters_by_symbol[kernel.name()];
    if (std::cmp_not_equal(letters.size(), kernel.parameters_size())) continue;
    for (size_t i = 0; i < letters.size(); ++i) {
      v1::Parameter& parameter = *kernel.mutable_parameters(static_cast<int>(i));
      const size_t kind = kKindLetters.find(letters[i]);
      if (parameter.kind() == v1::Parameter::KIND_UNSPECIFIED && kind != std::string_view::npos)
        parameter.set_kind(static_cast<v1::Parameter::Kind>(kind));
    }
  }
}

std::vector<std::string> parameter_types(const std::string& symbol) {
  const std::string text = demangled(symbol);
  std::string_view rest = text;
  if (rest.ends_with(")>()")) rest.remove_suffix(std::string_view(">()").size());
  if (!rest.ends_with(')')) return {};
  std::vector<std::string> types;
  int depth = 0;
  for (size_t end = rest.size() - 1, at = end; at-- > 0;) {
    if (rest[at] == ')' || rest[at] == '>') ++depth;
    if (rest[at] == '(' || rest[at] == '<') --depth;
    if (depth > 0 || (depth == 0 && rest[at] != ',')) continue;
    const std::string_view type = trim(rest.substr(at + 1, end - at - 1));
    if (!type.empty()) types.emplace_back(type);
    if (depth < 0) return {types.rbegin(), types.rend()};
    end = at;
  }
  return {};
}

void add_parameter_kinds_from_name(v1::Kernel& kernel) {
  const std::vector<std::string> types = parameter_types(kernel.name());
  if (std::cmp_not_equal(types.size(), kernel.parameters_size())) return;
  for (size_t i = 0; i < types.size(); ++i) {
    if (const v1::Parameter::Kind kind = kind_of_type(types[i]);
        kind != v1::Parameter::KIND_UNSPECIFIED)
      kernel.mutable_parameters(static_cast<int>(i))->set_kind(kind);
  }
}

}  // namespace kiln
