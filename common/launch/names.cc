#include "common/launch/names.h"

#include <cxxabi.h>

#include <memory>

#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln {
namespace {

// The last position of `wanted` outside all brackets, or npos. An opening bracket counts as
// outside its own pair.
size_t last_outside_brackets(std::string_view text, char wanted) {
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    if (text[i] == ')' || text[i] == '>') ++depth;
    if (text[i] == '(' || text[i] == '<') --depth;
    if (depth == 0 && text[i] == wanted) return i;
  }
  return std::string_view::npos;
}

// So that "&k<1,2>" finds "k<1, 2>".
std::string comparable(std::string name) {
  std::erase(name, ' ');
  if (name.starts_with('&')) name.erase(0, 1);
  return name;
}

// The symbol that `name` was lowered to, or else `name`.
const std::string& lowered(const v1::Artifact& artifact, const std::string& name) {
  for (const auto& [expression, symbol] : artifact.lowered_names()) {
    if (comparable(expression) == comparable(name)) return symbol;
  }
  return name;
}

// So that "k" finds "ns::k<8>".
std::string_view bare_name(std::string_view name) {
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

std::string some_of(const google::protobuf::RepeatedPtrField<std::string>& names) {
  constexpr int kMost = 12;
  if (names.empty()) return "none";
  if (names.size() <= kMost) return join(names, ", ");
  return fmt::format("{} and {} more",
                     join(std::vector(names.begin(), names.begin() + kMost), ", "),
                     names.size() - kMost);
}

v1::Error kernel_not_found(const v1::Artifact& artifact, const std::string& name, size_t matches) {
  v1::Error error = make_error(v1::KERNEL_NOT_FOUND, "");
  for (const v1::Kernel& kernel : artifact.kernels()) {
    const auto same_name = [&](const v1::Kernel& other) {
      return &other != &kernel && other.display_name() == kernel.display_name();
    };
    const bool overloaded =
        matches > 1 && std::any_of(artifact.kernels().begin(), artifact.kernels().end(), same_name);
    error.add_names(overloaded ? kernel.name() : kernel.display_name());
  }
  const std::string problem = name.empty()  ? "the launch names no kernel"
                              : matches > 1 ? fmt::format("'{}' could mean several kernels", name)
                                            : fmt::format("there is no kernel '{}'", name);
  error.set_message(fmt::format("{}; the program has: {}", problem, some_of(error.names())));
  if (matches > 1) {
    add_fix(error, "name one of them (--kernel)");
  } else {
    const std::string stem = name.empty() ? "kernel" : name;
    add_fix(error, fmt::format("a template is compiled only when it is instantiated: add a name "
                               "expression such as --name '{}{}'",
                               stem, contains(stem, "<") ? "" : "<...>"));
  }
  return error;
}

}  // namespace

std::string display_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  if (!demangled) return symbol;
  std::string_view name = demangled.get();
  if (name.ends_with(')')) name = name.substr(0, last_outside_brackets(name, '('));
  return valid_utf8(name.substr(last_outside_brackets(name, ' ') + 1));
}

const v1::Kernel& find_kernel(const v1::Artifact& artifact, const std::string& name) {
  for (const v1::Kernel& kernel : artifact.kernels()) {
    if (kernel.name() == name) return kernel;
  }
  const std::string& symbol = lowered(artifact, name);
  std::vector<const v1::Kernel*> exact;
  std::vector<const v1::Kernel*> loose;
  for (const v1::Kernel& kernel : artifact.kernels()) {
    if (kernel.name() == symbol) return kernel;
    if (comparable(kernel.display_name()) == comparable(name)) exact.push_back(&kernel);
    // CUB adds an empty kernel to every program that includes it.
    const bool from_cub = kernel.display_name().starts_with("cub::") &&
                          bare_name(kernel.display_name()) == "EmptyKernel";
    if (name.empty() ? !from_cub : bare_name(kernel.display_name()) == name) {
      loose.push_back(&kernel);
    }
  }
  const auto& matches = exact.empty() ? loose : exact;
  if (matches.size() == 1) return *matches[0];
  throw Refusal(kernel_not_found(artifact, name, matches.size()));
}

int64_t find_constant(const v1::Artifact& artifact, const std::string& name) {
  const auto found = artifact.constants().find(lowered(artifact, name));
  if (found != artifact.constants().end()) return found->second;

  v1::Error error = make_error(v1::SYMBOL_NOT_FOUND, "");
  for (const auto& [symbol, value] : artifact.constants()) {
    const std::string shown = display_name(symbol);
    if (comparable(shown) == comparable(name)) return value;
    error.add_names(shown);
  }
  std::sort(error.mutable_names()->begin(), error.mutable_names()->end());
  error.set_message(fmt::format("there is no integer constant '{}'; the program has: {}", name,
                                some_of(error.names())));
  add_fix(error, fmt::format("define it as: extern \"C\" __constant__ const int {} = ...;", name));
  throw Refusal(error);
}

}  // namespace kiln
