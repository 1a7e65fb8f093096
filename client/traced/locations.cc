#include "client/traced/locations.h"

#include "client/traced/search.h"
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

}  // namespace

Locations::Locations(const Trace& trace, Invocation& invocation) : folders_(invocation.folders) {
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

void Locations::add_header(std::string_view text) {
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

void Locations::add_link_target(std::string_view path) { pin(folders_.owner(path)); }

void Locations::pin(const Folders::Folder* folder, const Folders::Folder* relative_to) {
  if (folder == nullptr || folder->placeholder.empty()) return;
  pins_.insert(dependency_of_all(
      Aspect::kSpelling,
      {folder->placeholder, relative_to != nullptr ? relative_to->placeholder : ""}));
}

}  // namespace kiln::nvcc
