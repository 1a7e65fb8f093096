#include "client/traced/manifest.h"
#include "client/traced/search.h"
#include "common/base/path_text.h"

namespace kiln::traced {
namespace {

// The file that a line of preprocessed text names, if the line is a marker such as `# 1 "a.h"`.
std::optional<std::string_view> marked_file(std::string_view line) {
  const bool is_marker = consume(line, "# ") && !line.empty() && is_digit(line[0]);
  return is_marker ? between(line, "\"", "\"") : std::nullopt;
}

// The compiler expands these built-ins after the preprocessor, and may keep no more of a path than
// its length or a hash. A default argument gives the caller's file, which may be in any folder. The
// standard libraries define source_location, and only ever keep its text, which a search finds.
bool asks_for_file_name(std::string_view line, std::string_view file) {
  if (base_name(file) == "source_location") return false;
  if (holds(line, "__builtin_FILE") || holds(line, "__builtin_source_location")) return true;
  return holds(line, "source_location") && !holds(file, "/c++/") && !holds(file, "/cuda/std/") &&
         !holds(file, "/cuda/__");
}

// Whether `folder` stands in the text other than as a part of a longer name.
bool names_folder(std::string_view text, std::string_view folder) {
  return std::ranges::any_of(occurrences(text, folder), [&](size_t at) {
    const size_t end = at + folder.size();
    const bool starts = folder.starts_with('/') || at == 0 || !is_identifier_char(text[at - 1]);
    return starts && (end == text.size() || !is_identifier_char(text[end]));
  });
}

class HeldPaths {
 public:
  explicit HeldPaths(const Invocation& invocation)
      : invocation_(invocation), folders_(invocation.folders) {}

  Dependencies find(const Trace& trace, const Headers& headers) {
    const std::vector<fs::path> preprocessed = trace.intermediate_files({".ii"});
    if (preprocessed.empty()) return find_without_text(trace, headers);
    for (const fs::path& file : preprocessed) search_preprocessed(read_file(file));
    for (const fs::path& file : trace.binaries(*invocation_.tool)) search_binary(read_file(file));
    return find_in_the_rest(trace, headers);
  }

 private:
  // Handles a compile that left no preprocessed text, as a host compiler does. Any folder's path
  // may then have reached the output.
  Dependencies find_without_text(const Trace& trace, const Headers& headers) {
    hold_all_folders();
    has_relative_file_ = true;
    if (trace.has_output() &&
        holds(MappedFile(trace.scratch / kOutputName).bytes(), invocation_.output))
      found_.insert(dependency(Aspect::kOutputPath));
    return find_in_the_rest(trace, headers);
  }

  Dependencies find_in_the_rest(const Trace& trace, const Headers& headers) {
    for (const Event& event : trace.events) {
      if (event.kind == TraceRecord::kArgument) consider_argument(event);
    }
    search_printed(trace.printed.out + "\n" + trace.printed.errors, headers);
    return std::move(found_);
  }

  void hold(const Folders::Folder* folder) {
    if (folder != nullptr && !folder->placeholder.empty())
      found_.insert(dependency(Aspect::kHeldFolder, folder->placeholder));
  }

  void hold_all_folders() {
    for (const Folders::Folder& folder : folders_.movable()) hold(&folder);
  }

  void hold_everything() {
    hold_all_folders();
    found_.insert({dependency(Aspect::kWorkingDirectory), dependency(Aspect::kSourceName)});
  }

  // Debug information, line information and LTO IR name the source and its headers. After a prefix
  // map, the output may hold a path in a spelling that no search would find.
  void consider_argument(const Event& event) {
    const std::string& flag = event.text;
    if (contains(flag, "-prefix-map")) return hold_everything();
    // clang always tells its front end which debugger to suit, and where it runs.
    if (flag.starts_with("-debugger-tuning") || contains(flag, "-compilation-dir=")) return;
    if (event.program == invocation_.driver || !flag.starts_with('-') || flag.starts_with("-D") ||
        flag.starts_with("-U") || contains(flag, "/")) {
      return;
    }
    if (contains(flag, "line-info") || contains(flag, "lineinfo")) {
      hold_all_folders();
      if (has_relative_file_) found_.insert(dependency(Aspect::kWorkingDirectory));
    } else if ((flag.starts_with("-g") && flag != "-g0") || flag.starts_with("--gdwarf") ||
               contains(flag, "debug") || contains(flag, "lto")) {
      hold_everything();
    }
  }

  void search_preprocessed(std::string_view text) {
    std::string_view file;
    for (const std::string_view line : split(text, '\n')) {
      if (const std::optional<std::string_view> marked = marked_file(line)) {
        file = *marked;
        has_relative_file_ |= !file.starts_with('/') && !file.starts_with('<');
      } else if (asks_for_file_name(line, file)) {
        hold_all_folders();
      }
    }
    // __FILE__ shows here even if the compiler keeps only something computed from it.
    for (const Folders::Folder& folder : folders_.movable()) {
      for (const size_t at : occurrences(text, '"' + folder.path + '/')) {
        if (!marked_file(line_around(text, at))) hold(folders_.owner(text.substr(at + 1)));
      }
    }
  }

  void search_binary(std::string_view bytes) {
    for (const Folders::Folder& folder : folders_.movable()) {
      const std::string prefix = folder.path + "/";
      if (holds(bytes, prefix) || holds(bytes, in_decimal(prefix))) hold(&folder);
    }
  }

  // A hit puts its own folders into the paths in warnings. That is wrong if a warning names a
  // folder in another way, or quotes source text that looks like such a path.
  void search_printed(const std::string& printed, const Headers& headers) {
    const std::string portable = folders_.portable_text(printed);
    for (const Folders::Folder& folder : folders_.movable()) {
      const auto spells_it = [&](std::string_view text) { return holds(text, folder.path + "/"); };
      const bool may_be_quoted =
          spells_it(printed) &&
          (std::ranges::any_of(invocation_.key_words, spells_it) ||
           std::ranges::any_of(headers, spells_it, &Headers::value_type::second));
      if (may_be_quoted || names_folder(portable, folder.path)) hold(&folder);
    }
    // clang can be told to print the real paths of files.
    Resolver resolver;
    for (const auto& [path, text] : headers) {
      if (trim(printed).empty()) break;
      const std::string real = resolver.resolve(invocation_.absolute(path)).path;
      if (real != path && holds(printed, real))
        found_.insert(dependency(Aspect::kRealPath, folders_.portable_path(path)));
    }
    if (holds(printed, invocation_.output)) found_.insert(dependency(Aspect::kOutputPath));
  }

  const Invocation& invocation_;
  const Folders& folders_;
  bool has_relative_file_ = false;
  Dependencies found_;
};

}  // namespace

Dependencies held_paths(const Trace& trace, const Headers& headers, const Invocation& invocation) {
  return HeldPaths(invocation).find(trace, headers);
}

}  // namespace kiln::traced
