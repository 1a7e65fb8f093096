#include "server/tools/nvrtc/normalise.h"

#include <cstring>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/tools/nvrtc/host_options.h"

namespace kiln {
namespace {

// Neither list has an option that names a file or changes the target.
constexpr std::string_view kPtxasFlags =
    "-v --verbose -w --disable-warnings -Werror --warning-as-error -warn-spills --warn-on-spills "
    "-warn-lmem-usage --warn-on-local-memory-usage -warn-double-usage "
    "--warn-on-double-precision-use -O0 -O1 -O2 -O3 -disable-optimizer-consts "
    "--disable-optimizer-constants -preserve-relocs --preserve-relocs -suppress-stack-size-warning "
    "--suppress-stack-size-warning -suppress-async-bulk-multicast-advisory-warning "
    "--suppress-async-bulk-multicast-advisory-warning -override-directive-values "
    "--override-directive-values -no-bb-merge --dont-merge-basicblocks -ret-end --return-at-end "
    "-sp-bounds-check --sp-bounds-check";
constexpr std::string_view kPtxasSettings =
    "-O --opt-level -maxrregcount --maxrregcount -dlcm --def-load-cache -dscm --def-store-cache "
    "-flcm --force-load-cache -fscm --force-store-cache -fmad --fmad -regUsageLevel "
    "--register-usage-level -allow-expensive-optimizations --allow-expensive-optimizations "
    "-minnctapersm --minnctapersm -maxntid --maxntid -split-compile --split-compile -Ofc "
    "--Ofast-compile -func-maxrregcount --device-function-maxrregcount";

std::string spelling(const Option& option) { return join(option.arguments, " "); }

[[noreturn]] void refuse_option(const Option& option, std::string_view problem,
                                std::string_view advice) {
  v1::Error error =
      make_error(v1::INVALID_OPTION, fmt::format("'{}' {}", spelling(option), problem));
  error.add_names(valid_utf8(spelling(option)));
  add_fix(error, std::string(advice));
  throw Refusal(error);
}

bool is_word(std::string_view value) {
  return std::all_of(value.begin(), value.end(), [](char c) {
    return is_identifier_char(c) || c == '+' || c == ',' || c == '.' || c == '-';
  });
}

// nvcc splits what it forwards at commas and spaces, and lets quotes through.
std::vector<std::string> forwarded_words(std::string value) {
  std::replace_if(
      value.begin(), value.end(), [](char c) { return c == ',' || c == '"' || c == '\''; }, ' ');
  const std::vector<std::string_view> words = split(value, ' ');
  return {words.begin(), words.end()};
}

// Each as one word: "-v", "--opt-level=2".
std::vector<std::string> ptxas_options(const Option& option) {
  const std::vector<std::string> words = forwarded_words(option.value);
  std::vector<std::string> allowed;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    if (has(split(kPtxasSettings, ' '), word) && i + 1 < words.size()) word += "=" + words[++i];
    const size_t equals = word.find('=');
    const bool known = equals == std::string::npos
                           ? has(split(kPtxasFlags, ' '), word)
                           : has(split(kPtxasSettings, ' '), word.substr(0, equals)) &&
                                 is_word(word.substr(equals + 1));
    if (!known) {
      refuse_option(option, fmt::format("passes '{}' to ptxas, which is not allowed", word),
                    "ptxas may be given optimisation, cache, register and warning options, each "
                    "with its value, such as -Xptxas=-O2");
    }
    allowed.push_back(word);
  }
  return allowed;
}

void check_known(const Option& option) {
  if (spelling(option).find('\0') != std::string::npos) {
    refuse_option(option, "holds a NUL byte", "remove it");
  }
  if (option.spec == nullptr) {
    refuse_option(option, "is not an option of NVRTC that Kiln allows",
                  "check its spelling, and pass each option as an argument of its own");
  }
  if (option.is(OptionRole::kRefused) || option.is(OptionRole::kAutomaticPch))
    refuse_option(option, "cannot be honoured", option.spec->note);
  const bool host_only = option.is(OptionRole::kHostCompiler) || option.is(OptionRole::kDropped) ||
                         option.is(OptionRole::kWarningsAsErrors);
  if (option.spec->value == OptionSpec::kRequired && option.value.empty() && !host_only) {
    refuse_option(option, "needs a value", fmt::format("write {}=VALUE", option.spec->name()));
  }
  const bool takes_a_word = option.is(OptionRole::kPlain) || option.is(OptionRole::kArchitecture) ||
                            option.is(OptionRole::kOptimisation) || option.is(OptionRole::kSeed);
  const bool hides_another = host_only && contains(option.value, " -") &&
                             !spelling(option).starts_with("-X") &&
                             !contains(spelling(option), "-options");
  if ((takes_a_word && !is_word(option.value)) || hides_another) {
    refuse_option(option, "has a value that it cannot take",
                  "pass each option as an argument of its own");
  }
}

std::string standard_name(std::string_view standard) {
  std::string name = replace_all(lower(standard), "gnu++", "c++");
  constexpr std::pair<std::string_view, std::string_view> kDrafts[] = {
      {"c++0x", "c++11"}, {"c++1y", "c++14"}, {"c++1z", "c++17"}, {"c++2a", "c++20"}};
  for (const auto& [draft, published] : kDrafts) {
    if (name == draft) return std::string(published);
  }
  return name;
}

// The places of `separator` that are outside all brackets and quotes.
std::vector<size_t> top_level_places(std::string_view text, char separator) {
  std::vector<size_t> places;
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '\\') {
      ++i;
    } else if (c == '<') {
      // It is a shift or a comparison, unless a template's arguments could end later.
      if (text.substr(i, 2) == "<<") {
        ++i;
      } else if (contains(text.substr(i, text.find('=', i) - i), ">")) {
        ++depth;
      }
    } else if (contains("([{", {&c, 1})) {
      ++depth;
    } else if (contains(")]}>", {&c, 1})) {
      depth = std::max(0, depth - 1);
    } else if (c == separator && depth == 0) {
      places.push_back(i);
    }
  }
  return places;
}

// Whether nvcc would take what follows a comma for another macro, or for the end of a list.
bool starts_like_a_macro(std::string_view text) {
  text = trim(text);
  const std::string_view name = leading_identifier(text);
  if (name.empty() || is_digit(name[0])) return text.empty();
  text.remove_prefix(name.size());
  if (text.starts_with('(') && contains(text, ")=")) return true;
  return text.empty() || text.starts_with(',') ||
         (text.starts_with('=') && !text.starts_with("=="));
}

// As in "INIT=int a=1", after which ",b=2" goes on with the declaration.
bool has_initialiser(std::string_view definition) {
  const std::string_view value = definition.substr(definition.find('=') + 1);
  const size_t equals = value.find('=');
  if (equals == std::string_view::npos || value.substr(equals).starts_with("==")) return false;
  const std::string_view declared = trim(value.substr(0, equals));
  return contains(declared, " ") && is_identifier_char(declared.back());
}

// As in "-DTILE=64 -DFAST=1". "-DN=M -1" and "-DN=A -B" are expressions.
bool hides_an_option(const Option& option) {
  return std::ranges::any_of(top_level_places(option.value, ' '), [&](size_t place) {
    const std::string_view rest = std::string_view(option.value).substr(place + 1);
    if (!rest.starts_with('-')) return false;
    const std::string word(rest.substr(0, rest.find(' ')));
    const Option other = parse_options({word})[0];
    // Short names that mean nothing here, such as -l and -W, start many an identifier.
    return other.spec != nullptr && (!other.is(OptionRole::kDropped) || word.starts_with("--"));
  });
}

class Normaliser {
 public:
  Normaliser(const Target& target, uint32_t cuda_version, std::vector<v1::Diagnostic>& notes)
      : target_(target), cuda_version_(cuda_version), notes_(notes) {}

  void add(const Option& option) {
    if (trim(spelling(option)).empty()) return;
    check_known(option);
    if (option.spec->since > cuda_version_) return drop(option, "this NVRTC does not have it");
    const std::string name(option.spec->name());
    const bool takes_any_text =
        option.is(OptionRole::kDefine) || option.is(OptionRole::kUndefine) ||
        option.is(OptionRole::kIncludePath) || option.is(OptionRole::kSystemInclude) ||
        option.is(OptionRole::kPreInclude);
    if (takes_any_text && hides_an_option(option)) {
      refuse_option(option, "has a further option in its value",
                    "pass each option as an argument of its own, or put the value in brackets");
    }
    // To nvcc it means no cap, and to NVRTC the lowest.
    if (name == "--maxrregcount" && parse_unsigned(option.value) == 0U) {
      std::erase_if(others_, [&](const Option& other) { return other.spec == option.spec; });
      return;
    }
    switch (option.spec->role) {
      case OptionRole::kDefine: add_macros(option); break;
      case OptionRole::kUndefine:
        for (const std::string_view macro : split(option.value, ','))
          macros_.push_back(spelt(fmt::format("-U{}", macro)));
        break;
      case OptionRole::kIncludePath: folders_.push_back(spelt("-I" + option.value)); break;
      case OptionRole::kSystemInclude: system_folders_.push_back(spelt("-I" + option.value)); break;
      case OptionRole::kArchitecture: check_architecture(option); break;
      case OptionRole::kGenerateCode: generated_.push_back(&option); break;
      case OptionRole::kFrontEnd: add_front_end(option); break;
      case OptionRole::kWarningsAsErrors: add_warnings_as_errors(option); break;
      case OptionRole::kOptimisation: drop(option, "NVRTC always optimises device code"); break;
      case OptionRole::kHostCompiler: add_host_options(option); break;
      case OptionRole::kDefaultStream: add_default_stream(option); break;
      case OptionRole::kDropped: add_dropped(option); break;
      case OptionRole::kPtxas:
        for (const std::string& word : ptxas_options(option))
          others_.push_back(spelt(fmt::format("{}={}", name, word)));
        break;
      default: others_.push_back(spelt(name + plain_value(option)));
    }
  }

  std::vector<Option> finish() {
    check_generated();
    // nvcc gives the host's compiler these first.
    macros_.insert(macros_.begin(), host_macros_.begin(), host_macros_.end());
    std::stable_sort(macros_.begin(), macros_.end(), [](const Option& a, const Option& b) {
      return macro_name(a) < macro_name(b);
    });
    for (std::vector<Option>* group : {&macros_, &folders_, &system_folders_}) {
      std::move(group->begin(), group->end(), std::back_inserter(others_));
    }
    return std::move(others_);
  }

 private:
  // Checked again, since a value such as "=" vanishes once it is glued to its name.
  static Option spelt(const std::string& argument) {
    Option option = std::move(parse_options({argument})[0]);
    check_known(option);
    return option;
  }

  static std::string plain_value(const Option& option) {
    if (option.spec->value == OptionSpec::kNone) return "";
    if (option.spec->name() == "--std") return "=" + standard_name(option.value);
    return "=" + (option.value.empty() ? std::string(option.spec->note) : option.value);
  }

  void warn(const Option& option, const std::string& text) {
    v1::Diagnostic& note = notes_.emplace_back();
    note.set_severity(v1::Diagnostic::WARNING);
    note.set_message(valid_utf8(fmt::format("'{}' {}", spelling(option), text)));
  }

  void drop(const Option& option, std::string_view reason) {
    warn(option, fmt::format("was dropped: {}", reason));
  }

  // nvcc reads "-DA=1,B=2" as two macros and NVRTC as one, and either may be meant, so that is
  // refused. A list of bare names can only be nvcc's.
  void add_macros(const Option& option) {
    const std::string_view value = option.value;
    size_t start = 0;
    for (const size_t comma : top_level_places(value, ',')) {
      if (!starts_like_a_macro(value.substr(comma + 1))) continue;
      const std::string_view before = value.substr(start, comma - start);
      if (!contains(before, "=")) {
        macros_.push_back(spelt(fmt::format("-D{}", before)));
        start = comma + 1;
      } else if (!has_initialiser(before)) {
        refuse_option(option, "is one macro to NVRTC, and a list of macros to nvcc",
                      "give each macro a -D of its own, or write \\, for a comma in a value");
      }
    }
    if (start < value.size())
      macros_.push_back(spelt("-D" + with_commas_unescaped(value.substr(start))));
  }

  void add_host_options(const Option& option) {
    bool dropped_some = false;
    bool translated_some = false;
    const std::vector<std::string> words = host_compiler_words(option);
    for (const std::string& word : words) {
      const bool is_macro = word.size() > 2 && (word.starts_with("-D") || word.starts_with("-U"));
      // nvcc hands the words to a shell, which would change these characters.
      if (is_macro && word.find_first_of("\"'\\$`") == std::string::npos) {
        host_macros_.push_back(spelt(word));
        translated_some = true;
      } else if (can_drop_host_option(word)) {
        dropped_some = true;
      } else {
        const Option own = parse_options({word})[0];
        const bool is_nvrtcs = own.spec != nullptr && own.spec->role <= OptionRole::kSystemInclude;
        refuse_option(
            option,
            fmt::format("passes '{}' to the host's compiler, which can change device code", word),
            is_nvrtcs
                ? fmt::format("give {} as an option of its own", word)
                : fmt::format(
                      "NVRTC has nothing like {}: leave it out, if the kernels do not depend on it",
                      word));
      }
    }
    if (dropped_some || words.empty())
      drop(option,
           translated_some ? "NVRTC is given only its macros" : "it means nothing to NVRTC");
  }

  void add_default_stream(const Option& option) {
    if (option.value != "per-thread") return drop(option, "it is the default");
    macros_.push_back(spelt("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"));
  }

  void add_dropped(const Option& option) {
    if (option.arguments[0].starts_with("-Wp,")) return add_host_options(option);
    const std::string_view name = option.arguments[0];
    for (const auto& [names, value] : {std::pair{"-m --machine", "64"}, {"-x --x", "cu"}}) {
      if (has(split(names, ' '), name.substr(0, name.find_first_of("= "))) && option.value != value)
        refuse_option(option, "cannot be honoured", "leave it out: NVRTC compiles 64-bit CUDA");
    }
    drop(option, contains(name, "relaxed-constexpr")
                     ? "NVRTC has no host functions; -default-device lets kernels call unmarked "
                       "ones; for the kiln command, write --option=-default-device"
                     : "it means nothing to NVRTC");
  }

  bool is_target(std::string_view text) const {
    const std::optional<Target> named = parse_target(replace_all(text, "lto_", "sm_"));
    return named && named->name() == target_.name();
  }

  [[noreturn]] void contradicts(const Option& option) const {
    refuse_option(option, "contradicts the target " + target_.name(),
                  "leave the option out, and name the architecture as the target");
  }

  void check_architecture(const Option& option) {
    if (has(std::array{"native", "all", "all-major"}, option.value)) {
      drop(option, "the target decides the architecture");
    } else if (!is_target(option.value)) {
      contradicts(option);
    }
  }

  // A build's flags list all its architectures, so one of them must be the target.
  void check_generated() {
    const auto names_target = [&](const Option* option) {
      // In "arch=compute_80,code=sm_86" the source is compiled with a __CUDA_ARCH__ of 800.
      if (const size_t at = option->value.find("arch="); at != std::string::npos)
        return is_target(leading_identifier(option->value.substr(at + std::strlen("arch="))));
      std::string list = option->value;
      std::replace_if(
          list.begin(), list.end(), [](char c) { return !is_identifier_char(c); }, ' ');
      return std::ranges::any_of(split(list, ' '),
                                 [&](std::string_view word) { return is_target(word); });
    };
    if (!generated_.empty() && std::ranges::none_of(generated_, names_target))
      contradicts(*generated_[0]);
    for (const Option* option : generated_) drop(*option, "the target decides the architecture");
  }

  // nvcc and host compilers know more kinds of warning than NVRTC does.
  void add_warnings_as_errors(const Option& option) {
    constexpr std::pair<std::string_view, uint32_t> kKinds[] = {
        {"all-warnings", 0}, {"reorder", 0}, {"deprecated-declarations", 0}, {"conversion", 13040}};
    const std::vector<std::string> given = forwarded_words(option.value);
    std::vector<std::string_view> kept;
    for (const auto& [kind, since] : kKinds) {
      if (since <= cuda_version_ && has(given, kind)) kept.push_back(kind);
    }
    if (kept.empty()) return drop(option, "it means nothing to NVRTC");
    const std::string kinds = join(kept, ",");
    if (kept.size() < given.size()) drop(option, "of its kinds, NVRTC is given only " + kinds);
    others_.push_back(spelt(fmt::format("{}={}", option.spec->name(), kinds)));
  }

  void add_front_end(const Option& option) {
    const std::string value = replace_all(option.value, "\"", "");
    const std::vector<std::string_view> words = split(value, ' ');
    for (const Option& inner : parse_options({words.begin(), words.end()})) {
      const std::string_view name = inner.spec ? inner.spec->name() : "";
      if (!name.starts_with("--diag-") && name != "--display-error-number") {
        refuse_option(option, "cannot be honoured",
                      "only --diag_suppress and similar diagnostic options are translated");
      }
      if (inner.value.empty() || is_digit(inner.value[0])) {
        add(inner);
      } else {
        drop(option, "NVRTC knows diagnostics by number only");
      }
    }
  }

  const Target& target_;
  const uint32_t cuda_version_;
  std::vector<v1::Diagnostic>& notes_;
  std::vector<Option> others_, macros_, host_macros_, folders_, system_folders_;
  std::vector<const Option*> generated_;
};

}  // namespace

std::vector<Option> normalise_options(const std::vector<Option>& options, const Target& target,
                                      uint32_t cuda_version, std::vector<v1::Diagnostic>& notes) {
  Normaliser normaliser(target, cuda_version, notes);
  for (const Option& option : options) normaliser.add(option);
  return normaliser.finish();
}

void check_allowed(const std::vector<Option>& options, uint32_t cuda_version) {
  for (const Option& option : options) {
    check_known(option);
    if (option.spec->role >= OptionRole::kSystemInclude || option.spec->since > cuda_version) {
      refuse_option(option, "is nvcc's, and strict mode does not translate it", "leave it out");
    }
    // With no value, it would take the next option for one.
    if (option.is(OptionRole::kWarningsAsErrors) && option.value.empty())
      refuse_option(option, "needs a value", "write -Werror=all-warnings");
    if (option.is(OptionRole::kPtxas)) ptxas_options(option);
  }
}

std::optional<Target> target_in(const std::vector<Option>& options) {
  std::optional<Target> target;
  for (const Option& option : options) {
    if (option.is(OptionRole::kArchitecture)) target = parse_target(option.value);
  }
  return target;
}

std::string_view macro_name(const Option& option) { return leading_identifier(trim(option.value)); }

}  // namespace kiln
