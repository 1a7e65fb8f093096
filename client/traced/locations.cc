#include <unordered_set>

#include "client/traced/manifest.h"
#include "client/traced/search.h"

namespace kiln::traced {
namespace {

template <class Visit>
void for_each_piece(std::string_view text, std::string_view separators, Visit visit) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) visit(text.substr(start, end - start));
    start = end + 1;
  }
}

struct Locations {
  // A compiler finds its own headers under its prefix, whatever the command names.
  void add_prefix_of(const std::string& program) {
    const size_t end = program.rfind("/bin/");
    if (end == 0 || end == std::string::npos) return;
    folders.add_fixed(program.substr(0, end));
    for (const Folders::Folder& folder : folders.movable()) {
      if (is_within(folder.path, program.substr(0, end))) pin(&folder);
    }
  }

  // Takes text that may name folders in a way that the command's parser does not know.
  void add_options(std::string_view text) {
    add_mentions(text);
    const auto add = [&](std::string_view word) {
      for (const char* flag : {"-I", "-B", "-isystem", "-iquote"}) consume(word, flag);
      const std::string_view folder = word.substr(0, word.find_last_not_of('/') + 1);
      const Folders::Folder* around = folders.movable_owner(folder);
      if (around != nullptr && around->path == folder) pin(around);
      folders.add_fixed(folder);
    };
    for_each_piece(text, "\"',:=\n", [&](std::string_view piece) {
      add(piece);
      for_each_piece(piece, " \t", add);
    });
  }

  void add_header(std::string_view text) {
    const bool has_assembly = holds(text, ".incbin") || holds(text, ".include");
    bool continues = false;
    for (const std::string_view untrimmed : split(text, '\n')) {
      const std::string_view line = trim(untrimmed);
      // A byte order mark starts with 0xef.
      const bool is_directive = continues || line.starts_with('#') || line.starts_with("\xef");
      if ((is_directive || has_assembly) && contains(line, "/")) add_mentions(line);
      continues = is_directive && line.ends_with('\\');
    }
  }

  // A path can be reached in several ways. "/p/lib/x.h" may have been included as "x.h" from
  // /p/lib, as "lib/x.h" from /p, or by its absolute path.
  void add_input(std::string_view path) {
    const Folders::Folder* owner = folders.owner(path);
    if (owner == nullptr) return;
    for (size_t start = 0; start < owner->path.size(); start = path.find('/', start) + 1) {
      if (mentions.contains(std::string(path.substr(start))) ||
          mentions.contains(owner->path.substr(start))) {
        const Folders::Folder* base =
            start == 0 ? nullptr : folders.movable_owner(path.substr(0, start - 1));
        owner->placeholder.empty() ? pin(base) : pin(owner, base);
      }
      if (path.find('/', start) == std::string_view::npos) break;
    }
  }

  void add_mentions(std::string_view line) {
    const auto add = [&](std::string_view piece) {
      if (contains(piece, "/")) mentions.emplace(piece);
    };
    for_each_piece(line, "\"<>\\=", [&](std::string_view piece) {
      add(piece);
      for_each_piece(piece, " \t\r\n(),", add);
    });
  }

  void pin(const Folders::Folder* folder, const Folders::Folder* relative_to = nullptr) {
    if (folder == nullptr || folder->placeholder.empty()) return;
    pins.insert(dependency_of_all(
        Aspect::kSpelling,
        {folder->placeholder, relative_to != nullptr ? relative_to->placeholder : ""}));
  }

  Folders& folders;
  // The paths that directives and options spell out.
  std::unordered_set<std::string> mentions;
  Dependencies pins;
};

}  // namespace

Dependencies pinned_folders(const Trace& trace, const Inputs& inputs, Invocation& invocation) {
  if (invocation.folders.movable().empty()) return {};
  Locations locations{invocation.folders};
  std::set<std::string> programs = {"/usr/bin/", invocation.program};
  for (const Event& event : trace.events) {
    const bool ran = event.kind == TraceRecord::kStarted || event.kind == TraceRecord::kExecuted;
    if (ran && event.stamp.type != 0) programs.insert(event.text);
  }
  for (const std::string& program : programs) locations.add_prefix_of(program);
  for (const std::string& text : inputs.options) locations.add_options(text);
  for (const auto& [path, text] : inputs.headers) locations.add_header(text);
  Resolver resolver;
  for (const Event* event : inputs.events) {
    locations.add_input(event->text);
    if (event->kind != TraceRecord::kResolved || !event->is_from_preprocessor()) continue;
    // GCC uses a system header's real path if that is shorter.
    const ResolvedPath real = resolver.resolve(invocation.absolute(event->text));
    if (real.error == 0 && real.path.size() < event->text.size())
      locations.pin(invocation.folders.owner(real.path));
  }
  return std::move(locations.pins);
}

}  // namespace kiln::traced
