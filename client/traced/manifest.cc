#include "client/traced/manifest.h"

#include "client/traced/host_machine.h"
#include "client/traced/search.h"
#include "common/base/path_text.h"

namespace kiln::traced {
namespace {

// PATH is keyed through the programs that it finds, and PWD only where the output contains it.
bool is_irrelevant_variable(std::string_view name) {
  return name.starts_with("KILN_") || name.starts_with("CCACHE_") ||
         has(std::array{"PATH", "PWD", "TMPDIR", "TMP", "TEMP", "TERM", "COLUMNS", "MAKEFLAGS"},
             name);
}

bool is_precompiled(std::string_view path) {
  return path.ends_with(".gch") || path.ends_with(".pch");
}

FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? FileStamp::of(status) : FileStamp{};
}

// Returns the events that name the compile's inputs, without repeats.
std::vector<const Event*> inputs_of(const Trace& trace, const Invocation& invocation) {
  std::set<std::string_view> left_out = {invocation.output, invocation.depfile,
                                         invocation.working_directory};
  const std::string claimed_directory = invocation.variable("PWD");
  left_out.insert(claimed_directory);
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kWritten) left_out.insert(event.text);
  }
  std::vector<const Event*> inputs;
  std::set<std::tuple<int, std::string_view, std::string_view, int64_t, uint64_t>> seen;
  for (const Event& event : trace.events) {
    if (event.kind >= TraceRecord::kWritten || left_out.contains(event.text) ||
        is_system_status(event.text) || base_name(event.text).starts_with("libkiln_") ||
        // clang asks for the names of the files that it has open.
        event.text.starts_with("/proc/self/fd")) {
      continue;
    }
    if (seen.emplace(event.kind, event.program, event.text, event.stamp.changed_nanoseconds,
                     event.checksum)
            .second)
      inputs.push_back(&event);
  }
  return inputs;
}

class Collector {
 public:
  Collector(const Trace& trace, const Invocation& invocation, Dependencies& found)
      : trace_(trace), invocation_(invocation), found_(found) {
    for (const Event& event : trace.events) {
      if (event.is_script()) scripts_.insert(event.text);
      if (event.reads_file() && is_linker(event.program)) linked_.insert(event.stamp.inode);
      checks_times_ |= event.kind == TraceRecord::kArgument && event.text == "-include-pch";
      // With `-b binary`, the linker copies a whole file into its output.
      links_raw_files_ |= event.kind == TraceRecord::kArgument && is_linker(event.program) &&
                          event.text.ends_with("binary");
    }
  }

  void add_input(const Event& event) {
    const std::string& path = event.text;
    const Folders::Folder* owner = invocation_.folders.owner(path);
    const bool is_tool = event.kind <= TraceRecord::kExecuted;
    // Another PATH that finds the same programs must hit.
    if (event.kind >= TraceRecord::kExecuted && !event.is_from_preprocessor() &&
        event.kind != TraceRecord::kOpened && is_on_path(path)) {
      add(scripts_.contains(path) ? Aspect::kScript : Aspect::kProgram, base_name(path));
      if (!is_tool || event.stamp.type == 0) return;
    }
    if (is_tool) {
      add(Aspect::kContent, path);
      // A tool finds its own files from where its links lead.
      if (event.kind == TraceRecord::kExecuted) add(Aspect::kRealPath, path);
      return;
    }
    const bool is_absent = event.stamp.type == 0;
    const std::string portable = portable_path(
        is_absent ? first_absent(path, owner != nullptr ? owner->path.size() : 1) : path);
    const bool is_resolved = event.kind == TraceRecord::kResolved && !is_absent;
    const bool is_system_header = is_resolved && event.is_from_preprocessor();
    const bool is_linked = linked_.contains(event.stamp.inode) && !links_raw_files_ &&
                           !event.is_from_preprocessor() && !is_assembler(event.program);
    add(is_system_header ? Aspect::kSystemHeader
        : is_linked      ? Aspect::kExports
                         : Aspect::kContent,
        portable);
    const auto is_this_source = [&](const Argument& argument) {
      return argument.role == Argument::kInputFile && argument.flag.empty() &&
             argument.value == path;
    };
    if (is_resolved && !is_system_header && path != invocation_.source &&
        std::ranges::none_of(invocation_.arguments, is_this_source))
      add(Aspect::kRealPath, portable);
    if (event.kind == TraceRecord::kListed) add(Aspect::kListing, portable);
    if (checks_times_ && event.is_from_preprocessor() && event.stamp.type == S_IFREG &&
        path != invocation_.source && !is_precompiled(path))
      add(Aspect::kModificationTime, portable);
    // Line information holds the time of each file that its writer can find.
    if (event.kind == TraceRecord::kProbed &&
        has(invocation_.tool->time_recorders, event.program) && !invocation_.hides_location) {
      add(Aspect::kModificationTime, portable);
    }
  }

  // The dynamic loader's search cannot be traced, so the libraries are looked up again by name.
  void add_libraries() {
    std::set<std::string> names;
    for (const Event& event : trace_.events) {
      const std::string name(base_name(event.text));
      if (event.kind == TraceRecord::kLibrary && !name.starts_with("libkiln_")) names.insert(name);
    }
    found_.insert(dependency_of_all(Aspect::kLibraries, {names.begin(), names.end()}));
  }

  // `options` are all the texts from which a driver may have taken a flag.
  void add_processor(const Words& options) {
    for (const char* flag : kNativeFlags) {
      const auto has_flag = [&](std::string_view text) { return holds(text, flag); };
      const auto passes_flag = [&](const Event& event) {
        return event.kind >= TraceRecord::kArgument && has_flag(event.text);
      };
      if (std::ranges::none_of(options, has_flag) &&
          std::ranges::none_of(trace_.events, passes_flag))
        continue;
      for (const Event& event : trace_.events) {
        if (event.kind == TraceRecord::kStarted && is_compiler_driver(event.program))
          found_.insert(dependency_of_all(Aspect::kProcessor, {event.text, flag}));
      }
    }
  }

  // GCC drops an include folder that is the same folder as another, which changes the order of the
  // search and what #include_next finds.
  void add_include_folders() {
    std::set<std::string> folders;
    for (const Event& event : trace_.events) {
      if (event.kind == TraceRecord::kProbed && event.stamp.type == S_IFDIR &&
          event.is_from_preprocessor()) {
        folders.insert(portable_path(event.text));
      }
    }
    found_.insert(dependency_of_all(Aspect::kEqualFolders, {folders.begin(), folders.end()}));
  }

  // If a header is included once only, GCC skips an equal file that has the same time, and clang
  // skips another name of the same file. Any macro may expand to that pragma, so all equal files
  // count.
  void add_header_times(const Headers& headers) {
    std::unordered_map<std::string_view, std::set<std::string>> paths_by_text;
    for (const auto& [path, text] : headers) {
      if (!text.empty()) paths_by_text[text].insert(portable_path(path));
    }
    // This pragma warns of a file that is newer than its own.
    const bool compares_times = std::ranges::any_of(
        paths_by_text, [](const auto& each) { return holds(each.first, "GCC dependency"); });
    const bool is_clangs = std::ranges::any_of(trace_.events, is_clang, &Event::program);
    for (const auto& [text, paths] : paths_by_text) {
      if (paths.size() > 1)
        found_.insert(dependency_of_all(is_clangs ? Aspect::kEqualFolders : Aspect::kEqualTimes,
                                        {paths.begin(), paths.end()}));
      if (!compares_times) continue;
      for (const std::string& path : paths) add(Aspect::kModificationTime, path);
    }
  }

 private:
  void add(Aspect aspect, std::string_view text) { found_.insert(dependency(aspect, text)); }

  std::string portable_path(std::string_view path) const {
    // A tool may have made the path absolute, in a working directory that has another name in
    // each run.
    if (invocation_.folders.owner(path) == nullptr && invocation_.is_generated_folder("."))
      consume(path, invocation_.working_directory + "/");
    return invocation_.folders.portable_path(path);
  }

  bool is_on_path(std::string_view path) const {
    return std::ranges::any_of(search_path_, [&](const std::string& folder) {
      return path == absolute_in(folder, base_name(path)) ||
             path == fmt::format("{}/{}", folder, base_name(path));
    });
  }

  // One missing folder stands for all the headers that were looked for in it.
  std::string_view first_absent(std::string_view path, size_t from) {
    for (size_t end = from; (end = path.find('/', end)) != std::string_view::npos; ++end) {
      const std::string_view folder = path.substr(0, end);
      const auto [known, is_new] = is_absent_.try_emplace(folder);
      if (is_new) known->second = stamp_of(invocation_.absolute(folder)).type == 0;
      if (known->second) return folder;
    }
    return path;
  }

  const Trace& trace_;
  const Invocation& invocation_;
  std::set<std::string_view> scripts_;
  // The inodes of the files that the linker has read, which the driver finds by other paths.
  std::set<uint64_t> linked_;
  bool links_raw_files_ = false;
  // clang refuses a precompiled header if one of its sources has another time.
  bool checks_times_ = false;
  const Words search_path_ = invocation_.search_path();
  std::unordered_map<std::string_view, bool> is_absent_;
  Dependencies& found_;
};

std::set<std::string> variables_read(const Trace& trace) {
  std::set<std::string> names;
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kVariable && !is_irrelevant_variable(event.text))
      names.insert(event.text);
  }
  // These variables choose the language and the quotes of warnings. libc reads them unseen.
  if (!trace.printed.out.empty() || !trace.printed.errors.empty())
    names.insert({"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"});
  return names;
}

}  // namespace

Dependencies dependencies_of(const Trace& trace, Findings findings, Invocation& invocation) {
  Inputs inputs{inputs_of(trace, invocation), invocation.key_words};
  findings.variables.merge(variables_read(trace));
  for (const std::string& name : findings.variables)
    inputs.options.push_back(invocation.variable(name));
  for (const Event* event : inputs.events) {
    const std::string& path = event->text;
    // A precompiled header is large, and has no text to search.
    if (!event->reads_file() || is_precompiled(path)) continue;
    // A driver may have opened an options file, a response file or GCC's specs.
    if ((event->program == invocation.driver || is_compiler_driver(event->program) ||
         event->is_script()) &&
        path != invocation.source)
      inputs.options.push_back(read_file(invocation.absolute(path)));
    if (event->is_from_preprocessor() && !inputs.headers.contains(path))
      inputs.headers[path] = read_file(invocation.absolute(path));
  }

  // This comes first, since the fixed folders decide how paths are spelt in the rest.
  Dependencies found = pinned_folders(trace, inputs, invocation);
  for (const std::string& name : findings.variables)
    found.insert(dependency(Aspect::kVariable, name));
  Collector collector(trace, invocation, found);
  for (const Event* event : inputs.events) collector.add_input(*event);
  collector.add_libraries();
  collector.add_processor(inputs.options);
  collector.add_include_folders();
  collector.add_header_times(inputs.headers);
  findings.held_paths.merge(held_paths(trace, inputs.headers, invocation));
  // A temporary folder with folders in it may be a checkout, whose paths the user knows.
  for (const auto& [path, text] : inputs.headers) {
    const std::string folder = normal_folder(folder_of(invocation.absolute(path)));
    const auto is_above = [&](const std::string& each) { return folder.starts_with(each + "/"); };
    if (!findings.held_paths.empty() && std::ranges::any_of(invocation.generated_folders, is_above))
      found.insert(dependency(Aspect::kRealPath, invocation.folders.portable_path(path)));
  }
  found.merge(findings.held_paths);
  return found;
}

void check_unchanged(const Trace& trace, const Invocation& invocation) {
  std::unordered_map<std::string_view, FileStamp> now;
  for (const Event* event : inputs_of(trace, invocation)) {
    const auto [stamp, is_new] = now.try_emplace(event->text);
    if (is_new) stamp->second = stamp_of(invocation.absolute(event->text));
    if (stamp->second != event->stamp ||
        (event->reads_file() &&
         checksum_of(invocation.absolute(event->text).c_str()) != event->checksum))
      throw std::runtime_error(event->text + " changed during the compile");
  }
}

}  // namespace kiln::traced
