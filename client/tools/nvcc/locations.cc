#include "client/tools/nvcc/locations.h"

#include <cstring>

#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

template <class Visit>
void for_each_piece(std::string_view text, std::string_view separators, Visit visit) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) visit(text.substr(start, end - start));
    start = end + 1;
  }
}

// Much faster than string_view's own search, which stops at each slash.
size_t find_in(std::string_view text, std::string_view part, size_t from = 0) {
  const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

bool holds(std::string_view text, std::string_view part) {
  return find_in(text, part) != std::string_view::npos;
}

// As PTX spells a string.
std::string in_decimal(std::string_view text) {
  std::string numbers;
  for (const unsigned char c : text) numbers += fmt::format("{}, ", c);
  return numbers;
}

// Debug information, line information and LTO IR name the source and its headers. After a prefix
// map, the output may hold a path in a spelling that no search would find.
bool makes_output_hold_paths(const Event& event) {
  const std::string& flag = event.text;
  if (event.kind == TraceRecord::kArgument && contains(flag, "-prefix-map")) return true;
  if (event.kind != TraceRecord::kArgument || event.program == "nvcc" || !flag.starts_with('-') ||
      flag.starts_with("-D") || flag.starts_with("-U") || contains(flag, "/")) {
    return false;
  }
  return (flag.starts_with("-g") && flag != "-g0") || contains(flag, "line-info") ||
         contains(flag, "lineinfo") || contains(flag, "debug") || contains(flag, "lto");
}

}  // namespace

Locations::Locations(const Trace& trace, Invocation& invocation)
    : trace_(trace), invocation_(invocation), folders_(invocation.folders) {
  // A compiler finds its own headers under its prefix, whatever the command names.
  std::set<std::string> prefixes = {"/usr"};
  for (const Event& event : trace.events) {
    if (event.kind != TraceRecord::kStarted && event.kind != TraceRecord::kExecuted) continue;
    const size_t end = event.text.rfind("/bin/");
    if (event.stamp.type != 0 && end != 0 && end != std::string::npos)
      prefixes.insert(event.text.substr(0, end));
  }
  if (const size_t end = invocation.program.rfind("/bin/"); end != 0 && end != std::string::npos)
    prefixes.insert(invocation.program.substr(0, end));
  for (const std::string& prefix : prefixes) {
    folders_.add_fixed(prefix);
    for (const Folders::Folder& folder : folders_.movable()) {
      if (is_within(folder.path, prefix)) pin(&folder);
    }
  }
  for (const std::string& word : invocation.key_words) add_options(word);
}

void Locations::add_options(std::string_view text) {
  add_mentions(text);
  for_each_piece(text, "\"',:=\n", [&](std::string_view piece) {
    const auto add = [&](std::string_view word) {
      for (const char* flag : {"-I", "-B", "-isystem", "-iquote"}) consume(word, flag);
      add_fixed(word.substr(0, word.find_last_not_of('/') + 1));
    };
    add(piece);
    for_each_piece(piece, " \t", add);
  });
}

void Locations::add_fixed(std::string_view folder) {
  const Folders::Folder* around = folders_.movable_owner(folder);
  if (around != nullptr && around->path == folder) pin(around);
  folders_.add_fixed(folder);
}

void Locations::add_mentions(std::string_view line) {
  const auto add = [&](std::string_view piece) {
    if (contains(piece, "/")) mentions_.emplace(piece);
  };
  for_each_piece(line, "\"<>\\=", [&](std::string_view piece) {
    add(piece);
    for_each_piece(piece, " \t\r\n(),", add);
  });
}

void Locations::add_header(const std::string& path, std::string_view text) {
  if (folders_.movable().empty()) return;
  const bool has_assembly = holds(text, ".incbin") || holds(text, ".include");
  bool continues = false;
  for (const std::string_view untrimmed : split(text, '\n')) {
    const std::string_view line = trim(untrimmed);
    // The last is a byte order mark.
    const bool is_directive = continues || line.starts_with('#') || line.starts_with("\xef");
    if ((is_directive || has_assembly) && contains(line, "/")) add_mentions(line);
    continues = is_directive && line.ends_with('\\');
  }
  // Only the compiler expands this one, and may leave no more of it than a length or a hash.
  if (folders_.owner(path) != nullptr &&
      (holds(text, "__builtin_FILE") || holds(text, "source_location::current"))) {
    pin(folders_.owner(path));
  }
}

// "/p/lib/x.h" may be "x.h" in /p/lib, but also "lib/x.h" in /p, or its whole self.
void Locations::add_input(std::string_view path) {
  const Folders::Folder* owner = folders_.owner(path);
  if (owner == nullptr) return;
  for (size_t start = 0; start < owner->path.size(); start = path.find('/', start) + 1) {
    if (mentions_.contains(std::string(path.substr(start))) ||
        mentions_.contains(owner->path.substr(start))) {
      const Folders::Folder* base =
          start == 0 ? nullptr : folders_.movable_owner(path.substr(0, start - 1));
      owner->placeholder.empty() ? pin(base) : pin(owner, base);
    }
    if (path.find('/', start) == std::string_view::npos) break;
  }
}

void Locations::pin(const Folders::Folder* folder, const Folders::Folder* relative_to) {
  if (folder == nullptr || folder->placeholder.empty()) return;
  pins_.insert(dependency(Aspect::kSpelling, folder->placeholder,
                          relative_to != nullptr ? relative_to->placeholder : ""));
}

void Locations::pin_all() {
  pins_.insert(dependency(Aspect::kWorkingDirectory, ""));
  for (const Folders::Folder& folder : folders_.movable()) {
    pin(&folder);
    pins_.insert(dependency(Aspect::kRealPath, folder.placeholder));
  }
}

// __FILE__ shows here even if the compiler keeps only something computed from it.
void Locations::pin_those_in_preprocessed(std::string_view text) {
  for (const Folders::Folder& folder : folders_.movable()) {
    const std::string quoted = '"' + folder.path + '/';
    for (size_t at = 0; (at = find_in(text, quoted, at)) != std::string_view::npos; ++at) {
      const bool is_line_marker = text.substr(text.rfind('\n', at) + 1).starts_with("# ");
      if (!is_line_marker) pin(folders_.owner(text.substr(at + 1)));
    }
  }
}

void Locations::pin_those_in_binary(std::string_view bytes) {
  const auto is_there = [&](const std::string& folder) {
    return holds(bytes, folder + "/") || holds(bytes, in_decimal(folder + "/"));
  };
  for (const Folders::Folder& folder : folders_.movable()) {
    if (is_there(folder.path)) pin(&folder);
  }
}

Dependencies Locations::dependencies() {
  bool was_preprocessed = false;
  for (const fs::path& file : fs::directory_iterator(trace_.scratch)) {
    if (file.extension() == ".ii") {
      was_preprocessed = true;
      pin_those_in_preprocessed(read_file(file));
    }
    // The output may hold these compressed.
    if (file.extension() == ".ptx" || file.extension() == ".cubin")
      pin_those_in_binary(read_file(file));
  }
  pin_those_in_binary(read_file(invocation_.absolute(invocation_.output)));
  if (!was_preprocessed || std::ranges::any_of(trace_.events, makes_output_hold_paths)) pin_all();

  // GCC calls a system header by its real path, if that is the shorter.
  for (const std::string& folder : invocation_.system_folders) {
    const std::string real_path = dependency(Aspect::kRealPath, folders_.portable_path(folder));
    const std::string real = state_of(real_path, invocation_);
    if (!real.empty() && real.size() + (folder.ends_with('/') ? 1 : 0) < folder.size())
      pins_.insert(real_path);
  }
  return pins_;
}

}  // namespace kiln::nvcc
