// One change causes others: a different option runs different programs, which read different
// variables and libraries. Any input that can appear or vanish in that way is a DERIVED field, so
// the reason for a miss names it only if nothing else has changed.
#include "client/traced/fields.h"

#include "client/traced/trace.h"
#include "client/traced/variable_values.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

using Field = v1::KeyField;

// The name of the field for the absent files, the folders and the links that the tools looked at.
constexpr const char* kSearch = "the search for headers and tools";

// The numbers of placeholders shift when another argument names one more folder.
std::string without_placeholders(std::string_view word) {
  return std::string(
      Folders::has_placeholder(word) ? word.substr(std::min(word.find('/'), word.size())) : word);
}

class FieldCollector {
 public:
  explicit FieldCollector(const Invocation& invocation) : invocation_(invocation) {}

  void add_command() {
    auto word = invocation_.key_words.begin();
    for (const Argument& argument : invocation_.arguments) {
      if (argument.role == Argument::kNotKeyed) continue;
      word += argument.has_value ? 2 : 1;
      const std::string value = without_placeholders(*std::prev(word));
      if (argument.flag.empty()) continue;
      add(argument.role == Argument::kGpu ? Field::GPU : Field::OPTION, argument.name, value);
    }
    if (invocation_.hides_location) add(Field::OPTION, "--base-dir", "");
    add(Field::DERIVED, "the command line", join(invocation_.key_words, "\n"));
    if (const Words libraries = invocation_.preloaded(); !libraries.empty())
      add(Field::VARIABLE, "LD_PRELOAD", join(libraries, ":"));

    // Which helpers run depends on the options, so all of them count. Their sizes tell releases
    // apart without reading them. The content of each helper that ran is a DERIVED field.
    const std::string program = invocation_.absolute(invocation_.program);
    add(Field::COMPILER, own_name_, program);
    for (const std::string& helper : invocation_.tool->helpers) {
      std::error_code absent;
      const uintmax_t size = fs::file_size(before_base_name(program) + helper, absent);
      add(Field::COMPILER, own_name_, std::to_string(size));
    }
  }

  void add_dependency(std::string_view dependency, const std::string& state) {
    const std::string_view portable = dependency.substr(1);
    const std::string text = invocation_.folders.expand(portable);
    const std::string name(base_name(text));
    switch (static_cast<Aspect>(dependency[0])) {
      case Aspect::kContent:
      case Aspect::kExports:
        if (state.size() == kDigestBytes)
          return add_file(portable, text, state,
                          dependency[0] == static_cast<char>(Aspect::kExports));
        break;
      case Aspect::kProcessor: return add(Field::GPU, "the processor", state);
      case Aspect::kLibraries:
        if (!state.empty()) add(Field::DERIVED, "a library on LD_LIBRARY_PATH", state);
        return;
      case Aspect::kProgram:
      case Aspect::kScript:
        if (!is_compiler_driver(name)) break;
        host_name_ = name;
        host_states_.insert(state);
        return;
      case Aspect::kVariable:
        // The locale counts only if the compile prints something.
        if (!state.empty() && text != "LD_PRELOAD")
          add(text.starts_with("LANG") || text.starts_with("LC_") ? Field::DERIVED
                                                                  : Field::VARIABLE,
              text, state);
        return;
      case Aspect::kModificationTime: return add(Field::DERIVED, "the time of " + name, state);
      case Aspect::kHeldFolder:
        return add(Field::PATH,
                   text == folder_of(invocation_.source) ? "the source's folder"
                                                         : "the path of " + name + "/",
                   state);
      case Aspect::kWorkingDirectory: return add(Field::PATH, "the working directory", state);
      case Aspect::kSourceName: return add(Field::PATH, "the source's path", state);
      case Aspect::kLinkName: return add(Field::PATH, "the source's path in linked names", state);
      case Aspect::kOutputPath: return add(Field::PATH, "the output's path", state);
      case Aspect::kOutputName: return add(Field::PATH, "the output's name", state);
      default: break;
    }
    add(Field::DERIVED, kSearch, fmt::format("{}={}", dependency, state));
  }

  std::vector<cli::Key::Field> finish() {
    for (const std::string& state : host_states_) add(Field::COMPILER, host_name_, state);
    for (const std::string& state : own_states_) add(Field::COMPILER, own_name_, state);
    for (const auto& [path, file] : files_) add(Field::FILE, file.first, file.second);
    std::vector<cli::Key::Field> fields;
    fields.reserve(values_.size());
    for (auto& [id, value] : values_) fields.push_back({id.first, id.second, std::move(value)});
    return fields;
  }

 private:
  // Values that have the same kind and name make one field.
  void add(Field::Kind kind, const std::string& name, std::string_view value) {
    values_[{kind, name}] += fmt::format("{}:{}", value.size(), value);
  }

  std::string real_path(std::string_view path) {
    return resolver_.resolve(invocation_.absolute(path)).path;
  }

  // Whether the file came with the toolkit or the system. The prefix of a compiler in /usr or in a
  // Python environment also holds users' files, which the command then names by their folders.
  bool is_installed(std::string_view portable, const std::string& real) const {
    for (const char* part : {"/include", "/targets", "/bin", "/nvvm"}) {
      if (is_within(real, toolkit_ + part)) return true;
    }
    if (contains(real, "/lib/gcc/") || contains(real, "/include/c++/") ||
        contains(real, "/sysroot/"))
      return true;
    return std::ranges::any_of(std::array{"/usr/", "/lib", "/bin/", "/etc/"},
                               [&](const char* prefix) { return portable.starts_with(prefix); });
  }

  void add_file(std::string_view portable, std::string_view path, const std::string& digest,
                bool is_linked) {
    const std::string name(base_name(path));
    const std::string real = real_path(path);
    if (real == source_) {
      // The tools reach the source by several paths.
      values_[{Field::SOURCE, std::string(base_name(invocation_.source))}] = digest;
    } else if (name == invocation_.driver) {
      own_states_.insert(digest);
    } else if (is_compiler_driver(name) || name == "cc1" || name == "cc1plus") {
      host_states_.insert(digest);
    } else if (contains(name, ".so.") || (name.ends_with(".so") && !is_linked)) {
      add(Field::DERIVED, name, digest);
    } else if (is_installed(portable, real)) {
      values_[{Field::DERIVED, real}] = digest;
    } else {
      consume(path, "./");
      // Some tools make a path absolute. The user knows the spelling that the command leads to.
      if (!portable.starts_with('/') || !files_.contains(real))
        files_[real] = {std::string(path), digest};
    }
  }

  const Invocation& invocation_;
  Resolver resolver_;
  const std::string source_ = real_path(invocation_.source);
  const std::string toolkit_{folder_of(folder_of(real_path(invocation_.program)))};
  std::map<std::pair<Field::Kind, std::string>, std::string> values_;
  // The name and the digest of each of the user's files, by its real path.
  std::map<std::string, std::pair<std::string, std::string>> files_;
  const std::string own_name_{plain_name(invocation_.driver)};
  std::string host_name_ = is_compiler_driver(own_name_) ? own_name_ : "g++";
  std::set<std::string> host_states_;
  std::set<std::string> own_states_;
};

}  // namespace

std::vector<cli::Key::Field> key_fields(const Invocation& invocation, const States& states) {
  FieldCollector collector(invocation);
  collector.add_command();
  // The order in which the manifests listed the dependencies must not count.
  for (const auto& [dependency, state] : std::map(states.begin(), states.end()))
    collector.add_dependency(dependency, state);
  std::vector<cli::Key::Field> fields = collector.finish();
  const VariableValues values(invocation, states);
  for (cli::Key::Field& field : fields) {
    // Only these kinds are named by paths.
    if (has(std::array{Field::FILE, Field::PATH, Field::DERIVED}, field.kind))
      field.name = values.hide_in_text(field.name);
  }
  return fields;
}

}  // namespace kiln::traced
