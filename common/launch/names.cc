#include "common/launch/names.h"

#include <fnmatch.h>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/demangle.h"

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
bool same_name(std::string_view a, std::string_view b) {
  const auto skip_spaces = [](std::string_view& text) {
    while (consume(text, " ")) continue;
  };
  for (std::string_view* name : {&a, &b}) {
    skip_spaces(*name);
    consume(*name, "&");
  }
  while (true) {
    skip_spaces(a);
    skip_spaces(b);
    if (a.empty() || !consume(b, a.substr(0, 1))) return a.empty() && b.empty();
    a.remove_prefix(1);
  }
}

// The symbol that `name` was lowered to, or else `name`.
const std::string& lowered(const v1::Artifact& artifact, const std::string& name) {
  for (const auto& [expression, symbol] : artifact.lowered_names()) {
    if (same_name(expression, name)) return symbol;
  }
  return name;
}

// So that "k" finds "ns::k<8>".
std::string_view bare_name(std::string_view name) {
  name = name.substr(0, name.find('<'));
  return name.substr(name.rfind(':') + 1);
}

// An error lists only the first names, since a request may have thousands of launches.
bool has_room_for_a_name(const v1::Error& error) {
  constexpr size_t kMaxBytes = 2048;
  return error.names_size() < 100 && error.ByteSizeLong() < kMaxBytes;
}

std::string some_of(const v1::Error& error, size_t total) {
  constexpr int kMost = 12;
  const auto& names = error.names();
  const std::vector shown(names.begin(), names.begin() + std::min(kMost, names.size()));
  if (shown.size() == total) return total == 0 ? "none" : join(shown, ", ");
  return fmt::format("{} and {} more", join(shown, ", "), total - shown.size());
}

v1::Error several_kernels(const std::string& name, const std::vector<const v1::Kernel*>& matches) {
  v1::Error error = make_error(v1::KERNEL_NOT_FOUND, "");
  for (const v1::Kernel* kernel : matches) {
    if (!has_room_for_a_name(error)) break;
    const auto namesakes =
        std::ranges::count(matches, kernel->display_name(), &v1::Kernel::display_name);
    error.add_names(namesakes > 1 ? kernel->name() : kernel->display_name());
  }
  error.set_message(fmt::format("{}: {}",
                                name.empty() ? "the launch names no kernel; the program has"
                                             : fmt::format("'{}' could mean several kernels", name),
                                some_of(error, matches.size())));
  add_fix(error, "name one of them (--kernel)");
  return error;
}

v1::Error no_such_kernel(const v1::Artifact& artifact, const std::string& name) {
  v1::Error error = make_error(v1::KERNEL_NOT_FOUND, "");
  constexpr size_t kMaxCompared = 1000;
  std::vector<std::string> spellings;
  for (const v1::Kernel& kernel : artifact.kernels()) {
    if (has_room_for_a_name(error)) error.add_names(kernel.display_name());
    if (spellings.size() >= kMaxCompared) break;
    spellings.emplace_back(bare_name(kernel.display_name()));
  }
  error.set_message(name.empty() ? "the program has no kernel to launch"
                                 : fmt::format("there is no kernel '{}'; the program has: {}", name,
                                               some_of(error, artifact.kernels_size())));
  const std::string near = nearest(bare_name(name), spellings);
  if (!near.empty() && near != bare_name(name)) {
    add_fix(error, fmt::format("did you mean '{}'?", near));
  } else if (contains(name, "<")) {
    add_instantiation_fix(error, name);
  }
  return error;
}

}  // namespace

std::string display_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::string whole = demangled(symbol);
  std::string_view name = whole;
  if (name.ends_with(')')) name = name.substr(0, last_outside_brackets(name, '('));
  return valid_utf8(name.substr(last_outside_brackets(name, ' ') + 1));
}

bool matches_kernel(const std::string& pattern, const v1::Kernel& kernel) {
  const std::string& shown = kernel.display_name();
  const auto matches = [&](const std::string& name) {
    return ::fnmatch(pattern.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  };
  const std::string unqualified = shown.substr(bare_name(shown).data() - shown.data());
  return same_name(shown, pattern) || same_name(unqualified, pattern) || matches(kernel.name()) ||
         matches(shown) || matches(unqualified) || matches(shown.substr(0, shown.find('<'))) ||
         matches(std::string(bare_name(shown)));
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
    if (same_name(kernel.display_name(), name)) exact.push_back(&kernel);
    // CUB adds an empty kernel to every program that includes it.
    const bool from_cub = kernel.display_name().starts_with("cub::") &&
                          bare_name(kernel.display_name()) == "EmptyKernel";
    if (name.empty() ? !from_cub : bare_name(kernel.display_name()) == name) {
      loose.push_back(&kernel);
    }
  }
  const auto& matches = exact.empty() ? loose : exact;
  if (matches.size() == 1) return *matches[0];
  throw Refusal(matches.empty() ? no_such_kernel(artifact, name) : several_kernels(name, matches));
}

void add_instantiation_fix(v1::Error& error, const std::string& name) {
  add_fix(error, fmt::format("a template is compiled only when it is instantiated: add a name "
                             "expression such as --name '{}{}'",
                             name, contains(name, "<") ? "" : "<...>"));
}

int64_t find_constant(const v1::Artifact& artifact, const std::string& name) {
  const auto found = artifact.constants().find(lowered(artifact, name));
  if (found != artifact.constants().end()) return found->second;

  std::vector<std::string> names;
  for (const auto& [symbol, value] : artifact.constants()) {
    const std::string& shown = names.emplace_back(display_name(symbol));
    if (same_name(shown, name)) return value;
  }
  std::sort(names.begin(), names.end());
  v1::Error error = make_error(v1::SYMBOL_NOT_FOUND, "");
  for (size_t i = 0; i < names.size() && has_room_for_a_name(error); ++i) error.add_names(names[i]);
  error.set_message(fmt::format("there is no integer constant '{}'; the program has: {}", name,
                                some_of(error, names.size())));
  add_fix(error, fmt::format("define it as: extern \"C\" __constant__ const int {} = ...;", name));
  throw Refusal(error);
}

}  // namespace kiln
