#include "server/tools/nvrtc/description.h"

#include <set>

#include "common/config/cpu_kind.h"
#include "common/nvrtc/options.h"
#include "server/tools/made_up_names.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

constexpr size_t kLongestKernelName = 256;
constexpr const char* kPathsField = "the paths of the source and its folders";

// Whether a word before a parenthesis is an attribute, such as __launch_bounds__, and no function.
bool is_attribute(std::string_view word) { return word.starts_with("__") && word.ends_with("__"); }

// The name of the first function that is declared with `qualifier`, or "".
std::string_view first_function(std::string_view source, std::string_view qualifier) {
  bool is_qualified = false;
  int depth = 0;
  std::string_view word;
  for (size_t at = 0; at < source.size();) {
    const char next = source[at];
    if (const size_t end = past_comment(source, at); end != at) {
      at = end;
    } else if (next == '#') {
      at = past_line(source, at);
    } else if (next == '"') {
      at = past_literal(source, at);
    } else if (is_identifier_char(next)) {
      const std::string_view identifier = leading_identifier(source.substr(at));
      if (depth == 0) word = identifier;
      is_qualified = is_qualified || identifier == qualifier;
      at += identifier.size();
    } else {
      if (is_qualified && next == '(' && depth++ == 0 && !is_attribute(word)) return word;
      if (next == ')' && depth > 0) --depth;
      if (next == ';') is_qualified = false;
      ++at;
    }
  }
  return "";
}

// Returns "" if the program has no kernel and no device function that its text shows.
std::string_view first_kernel(const NvrtcCall& call) {
  if (!call.name_expressions.empty()) {
    std::string_view expression = trim(call.name_expressions[0]);
    consume(expression, "&");
    return trim(expression.substr(0, expression.find('<')));
  }
  const std::string_view kernel = first_function(call.source, "__global__");
  return kernel.empty() ? first_function(call.source, "__device__") : kernel;
}

std::string name_of_option(const Option& option) {
  if (option.is(OptionRole::kDefine) || option.is(OptionRole::kUndefine)) {
    return fmt::format("{}{}", option.is(OptionRole::kDefine) ? "-D" : "-U",
                       leading_identifier(trim(option.value)));
  }
  if (option.is(OptionRole::kIncludePath)) return "-I";
  if (option.spec != nullptr) return std::string(option.spec->name());
  return option.arguments.at(0).substr(0, option.arguments[0].find('='));
}

class CompileDescriber {
 public:
  CompileDescriber(const Plan& plan, Description& description)
      : plan_(plan), call_(plan.call), description_(description) {}

  void add_options() {
    const auto keyed_end = call_.options.begin() + static_cast<ptrdiff_t>(plan_.keyed_options);
    const std::vector<std::string> keyed(call_.options.begin(), keyed_end);
    for (const Option& option : parse_options(keyed)) {
      // The fields of the target and of the compiler stand for these.
      if (option.is(OptionRole::kArchitecture) || option.arguments.at(0) == "--no-cache" ||
          (option.is(OptionRole::kIncludePath) && is_daemons(option.value + "/"))) {
        continue;
      }
      if (plan_.real_paths && option.is(OptionRole::kIncludePath)) {
        description_.add(v1::KeyField::PATH, kPathsField, option.value);
      } else {
        description_.add(v1::KeyField::OPTION, name_of_option(option), option.value);
      }
    }
    description_.add(v1::KeyField::DERIVED, "the order or spelling of the options",
                     join(keyed, "\n"));
  }

  // Headers in memory come in the order in which the source leads to them.
  void add_included_headers() {
    for (size_t i = 0; i < call_.header_names.size(); ++i)
      in_memory_.emplace(call_.header_names[i], &call_.header_texts[i]);
    std::vector<const std::string*> texts = {&call_.source};
    for (size_t i = 0; i < texts.size() && !in_memory_.empty(); ++i) {
      for (const SourceInclude& include : includes_in(*texts[i])) {
        const auto header = in_memory_.extract(include.name);
        if (!header) continue;
        description_.add(v1::KeyField::FILE, header.key(), *header.mapped());
        texts.push_back(header.mapped());
      }
    }
  }

  void add_other_headers() {
    for (const auto& [name, text] : in_memory_) description_.add(v1::KeyField::FILE, name, *text);
  }

  void add_files(const Manifest& read) {
    // In forgiving mode, NVRTC may also reach a header in memory as if it were a file.
    std::set<std::string> in_memory_digests;
    for (const std::string& text : call_.header_texts) in_memory_digests.insert(sha256(text));
    std::set<std::string> listed;
    for (const LookUp& look_up : read) {
      if (look_up.sha256.empty() || in_memory_digests.contains(look_up.sha256)) continue;
      if (look_up.path == kSpellingsPath) {
        description_.add(v1::KeyField::PATH, kPathsField, look_up.sha256);
      } else if (is_daemons(look_up.path)) {
        description_.add(v1::KeyField::DERIVED, "the toolkit's headers", look_up.sha256);
      } else if (const std::string name =
                     fs::path(plan_.shown_file(look_up.path)).lexically_normal();
                 listed.insert(name).second) {
        description_.add(v1::KeyField::FILE, name, look_up.sha256);
      }
      if (look_up.modified != 0) {
        description_.add(v1::KeyField::DERIVED, "a header's modification time",
                         std::to_string(look_up.modified));
      }
    }
  }

 private:
  // Whether the path is among the toolkit's headers or the stand-ins.
  bool is_daemons(std::string_view seen) const {
    const Mount* mount = plan_.paths.mount_of(seen);
    return mount != nullptr && mount->owner != FileOwner::kCaller;
  }

  const Plan& plan_;
  const NvrtcCall& call_;
  Description& description_;
  // The headers in memory that have no field yet.
  std::multimap<std::string_view, const std::string*> in_memory_;
};

}  // namespace

Description describe_compile(const Plan& plan, const Manifest& read) {
  const NvrtcCall& call = plan.call;
  const std::string_view file = base_name(call.name);
  const bool is_made_up = is_made_up_name(file);
  const std::string_view kernel = is_made_up ? first_kernel(call) : "";
  Description description{
      .name = valid_utf8(kernel.empty() ? file : kernel.substr(0, kLongestKernelName))};

  description.add(v1::KeyField::COMPILER, "NVRTC", plan.toolchain->installation.id);
  description.add(v1::KeyField::COMPILER, "NVRTC", plan.toolchain->banner);
  description.add(v1::KeyField::COMPILER, "the kind of CPU", cpu_kind());
  description.add(v1::KeyField::GPU, "the target", plan.target);
  description.add(v1::KeyField::SOURCE, is_made_up ? "the source" : file, call.source);
  description.add(v1::KeyField::OPTION, "strict mode", plan.strict ? "on" : "off");
  description.add(v1::KeyField::DERIVED, "the kind of output", v1::OutputKind_Name(plan.kind));
  description.add(v1::KeyField::DERIVED, "the program's name", call.name);
  for (const std::string& expression : call.name_expressions)
    description.add(v1::KeyField::OPTION, "the name expressions", expression);
  if (plan.real_paths) {
    description.add(v1::KeyField::PATH, kPathsField, folder_of(call.name));
    description.add(v1::KeyField::PATH, kPathsField, call.working_directory);
  }
  CompileDescriber describer(plan, description);
  describer.add_options();
  describer.add_included_headers();
  describer.add_files(read);
  describer.add_other_headers();
  return description;
}

}  // namespace kiln
