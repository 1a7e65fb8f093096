#include "client/traced/held_paths.h"

#include <algorithm>

#include "client/traced/search.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

// As PTX spells a string.
std::string in_decimal(std::string_view text) {
  std::string numbers;
  for (const unsigned char c : text) numbers += fmt::format("{}, ", c);
  return numbers;
}

bool holds_string(std::string_view bytes, std::string_view text) {
  return holds(bytes, text) || holds(bytes, in_decimal(text));
}

std::string_view line_around(std::string_view text, size_t at) {
  const size_t start = text.rfind('\n', at) + 1;
  return text.substr(start, text.find('\n', at) - start);
}

// The file that a line of preprocessed text names, if the line is a marker such as `# 1 "a.h"`.
std::optional<std::string_view> marked_file(std::string_view line) {
  const bool is_marker = consume(line, "# ") && !line.empty() && is_digit(line[0]);
  return is_marker ? between(line, "\"", "\"") : std::nullopt;
}

// These are expanded by the compiler, after the preprocessor, and may leave no more of a path than
// its length or a hash. A default argument gives the caller's file, which may be in any folder. The
// standard libraries define source_location, and only ever keep its text, which a search finds.
bool asks_for_file_name(std::string_view line, std::string_view file) {
  if (base_name(file) == "source_location") return false;
  if (holds(line, "__builtin_FILE") || holds(line, "__builtin_source_location")) return true;
  return holds(line, "source_location") && !holds(file, "/c++/") && !holds(file, "/cuda/std/") &&
         !holds(file, "/cuda/__");
}

// Internal names hold a hash of the source's path. This says whether a line of PTX declares such a
// name that a program could look up: a kernel, or a variable in an unnamed namespace of its own.
// Nearly every source has others, from the constants of libcu++.
bool has_usable_name(std::string_view line) {
  if (holds(line, ".entry ")) return true;
  return (line.starts_with(".global ") || line.starts_with(".const ")) &&
         holds(line, "_GLOBAL__N__") && !holds(line, "4cuda3std");
}

// Whether `folder` stands in the text other than as a part of a longer name.
bool names_folder(std::string_view text, std::string_view folder) {
  for (size_t at = 0; (at = find_in(text, folder, at)) != std::string_view::npos; ++at) {
    const size_t end = at + folder.size();
    const bool starts = folder.starts_with('/') || at == 0 || !is_identifier_char(text[at - 1]);
    if (starts && (end == text.size() || !is_identifier_char(text[end]))) return true;
  }
  return false;
}

class HeldPaths {
 public:
  HeldPaths(const Trace& trace, const Invocation& invocation)
      : trace_(trace), invocation_(invocation), folders_(invocation.folders) {}

  Dependencies find(const Headers& headers) {
    bool was_preprocessed = false;
    for (const fs::path& file : fs::directory_iterator(trace_.scratch)) {
      if (file.extension() == ".ii") {
        was_preprocessed = true;
        search_preprocessed(read_file(file));
      }
      // The output may hold the first two compressed.
      if (file.extension() == ".ptx" || file.extension() == ".cubin" ||
          file == output_file(trace_.scratch)) {
        search_binary(read_file(file));
      }
    }
    if (!was_preprocessed) hold_everything();
    for (const Event& event : trace_.events) {
      if (event.kind == TraceRecord::kArgument) consider_argument(event);
    }
    search_printed(trace_.printed.out + "\n" + trace_.printed.errors, headers);
    // A temporary folder with folders in it may be a checkout, whose paths the user knows.
    if (!found_.empty() && std::ranges::any_of(headers, [&](const auto& header) {
          return invocation_.is_below_generated_folder(header.first);
        })) {
      found_.insert(dependency(Aspect::kRealPath, folders_.portable_path(invocation_.source)));
    }
    return std::move(found_);
  }

 private:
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
    if (event.program == "nvcc" || !flag.starts_with('-') || flag.starts_with("-D") ||
        flag.starts_with("-U") || contains(flag, "/")) {
      return;
    }
    if (is_relocatable_flag(flag)) keep_names_apart();
    if (contains(flag, "line-info") || contains(flag, "lineinfo")) {
      hold_all_folders();
      if (has_relative_file_) found_.insert(dependency(Aspect::kWorkingDirectory));
    } else if ((flag.starts_with("-g") && flag != "-g0") || contains(flag, "debug") ||
               contains(flag, "lto")) {
      hold_everything();
    }
  }

  // Relocatable code has global names that hold a hash of the source's path. If the source defines
  // nothing external, they hold a process id too, so that its objects differ from each other.
  void keep_names_apart() {
    if (invocation_.is_object || has_internal_names_ || !has_ptx_)
      found_.insert(dependency(Aspect::kLinkName));
    if (has_process_id_) found_.insert(dependency(Aspect::kOutputPath));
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
      const std::string quoted = '"' + folder.path + '/';
      for (size_t at = 0; (at = find_in(text, quoted, at)) != std::string_view::npos; ++at) {
        if (!marked_file(line_around(text, at))) hold(folders_.owner(text.substr(at + 1)));
      }
    }
  }

  void search_binary(std::string_view bytes) {
    for (const Folders::Folder& folder : folders_.movable()) {
      if (holds_string(bytes, folder.path + "/")) hold(&folder);
    }
    // PTX starts with a comment.
    if (bytes.starts_with("//")) search_internal_names(bytes);
    search_process_ids(bytes);
  }

  void search_internal_names(std::string_view ptx) {
    has_ptx_ = true;
    has_internal_names_ |= holds(ptx, "__nv_static_");
    for (const std::string_view marker : {"_GLOBAL__N__", "_INTERNAL_"}) {
      bool is_usable = holds(ptx, in_decimal(marker));
      for (size_t at = 0; (at = find_in(ptx, marker, at)) != std::string_view::npos; ++at) {
        has_internal_names_ = true;
        is_usable = is_usable || has_usable_name(line_around(ptx, at));
      }
      if (is_usable) found_.insert(dependency(Aspect::kSourceName));
    }
  }

  void search_process_ids(std::string_view bytes) {
    constexpr size_t kHashDigits = 8;
    for (const auto& [process, program] : trace_.programs) {
      if (program != "cicc" && program != "cudafe++") continue;
      const std::string id = fmt::format("_{}", process);
      for (size_t at = kHashDigits; (at = find_in(bytes, id, at)) != std::string_view::npos; ++at) {
        has_process_id_ |=
            bytes.substr(at - kHashDigits, kHashDigits).find_first_not_of("0123456789abcdef") ==
            std::string_view::npos;
      }
    }
  }

  // A hit puts its own folders into the paths in warnings. That is wrong if a warning names a
  // folder in another way, or quotes source text that looks like such a path.
  void search_printed(const std::string& printed, const Headers& headers) {
    const std::string portable = folders_.portable_text(printed, Folders::Quoting::kNone);
    for (const Folders::Folder& folder : folders_.movable()) {
      const auto spells_it = [&](std::string_view text) { return holds(text, folder.path + "/"); };
      const bool may_be_quoted =
          spells_it(printed) &&
          (std::ranges::any_of(invocation_.key_words, spells_it) ||
           std::ranges::any_of(headers, spells_it, &Headers::value_type::second));
      if (may_be_quoted || names_folder(portable, folder.path)) hold(&folder);
    }
    if (holds(printed, invocation_.output)) found_.insert(dependency(Aspect::kOutputPath));
  }

  const Trace& trace_;
  const Invocation& invocation_;
  const Folders& folders_;
  bool has_relative_file_ = false;
  bool has_ptx_ = false;
  bool has_internal_names_ = false;
  bool has_process_id_ = false;
  Dependencies found_;
};

}  // namespace

Dependencies held_paths(const Trace& trace, const Headers& headers, const Invocation& invocation) {
  return HeldPaths(trace, invocation).find(headers);
}

}  // namespace kiln::nvcc
