#include "client/tools/nvcc/manifest.h"

#include <unordered_map>

#include "client/tools/nvcc/locations.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

// PATH counts through the programs that it finds, and PWD where the output holds it.
bool is_irrelevant_variable(std::string_view name) {
  return name.starts_with("KILN_") || name.starts_with("CCACHE_") ||
         has(std::array{"PATH", "PWD", "TMPDIR", "TMP", "TEMP", "TERM", "COLUMNS", "MAKEFLAGS"},
             name);
}

// The events that name an input, or the lack of one. Each kind of each path comes once.
std::vector<const Event*> inputs_of(const Trace& trace, const Invocation& invocation) {
  std::set<std::string_view> left_out = {invocation.output, invocation.depfile,
                                         invocation.working_directory};
  const std::string claimed_directory = invocation.variable("PWD");
  left_out.insert(claimed_directory);
  for (const Event& event : trace.events) {
    if (event.kind == TraceRecord::kWritten) left_out.insert(event.text);
  }
  std::vector<const Event*> inputs;
  std::set<std::tuple<int, std::string_view, std::string_view, int64_t>> seen;
  for (const Event& event : trace.events) {
    if (event.kind >= TraceRecord::kWritten || left_out.contains(event.text) ||
        is_system_status(event.text) || base_name(event.text).starts_with("libkiln_")) {
      continue;
    }
    if (seen.emplace(event.kind, event.program, event.text, event.stamp.changed_nanoseconds).second)
      inputs.push_back(&event);
  }
  return inputs;
}

class Collector {
 public:
  explicit Collector(const Invocation& invocation)
      : invocation_(invocation), search_path_(search_path(invocation)) {}

  void add_input(const Event& event) {
    const std::string& path = event.text;
    const Folders::Folder* owner = invocation_.folders.owner(path);
    const bool is_tool = event.kind <= TraceRecord::kExecuted;
    // Another PATH that finds the same programs must hit.
    if (event.kind >= TraceRecord::kExecuted && !event.program.starts_with("cc1") &&
        event.kind != TraceRecord::kOpened && is_on_path(path)) {
      found_.insert(dependency(Aspect::kProgram, base_name(path)));
      if (!is_tool || event.stamp.type == 0) return;
    }
    if (is_tool) {
      found_.insert(dependency(Aspect::kContent, path));
      return;
    }
    const std::string portable = invocation_.folders.portable_path(
        event.stamp.type == 0 ? first_absent(path, owner != nullptr ? owner->path.size() : 1)
                              : path);
    found_.insert(dependency(Aspect::kContent, portable));
    if (event.kind == TraceRecord::kListed) found_.insert(dependency(Aspect::kListing, portable));
    // Line information holds the time of each file that ptxas can find.
    if (event.kind == TraceRecord::kProbed && event.program == "ptxas")
      found_.insert(dependency(Aspect::kModificationTime, portable));
  }

  // Under #pragma once, GCC takes two equal files for one only if their times are equal too.
  void add_header(const std::string& path, std::string_view text) {
    if (!contains(text, "pragma once")) return;
    const std::string portable = invocation_.folders.portable_path(path);
    const auto [first, is_new] = headers_.try_emplace(sha256(text), portable);
    if (!is_new) found_.insert(dependency(Aspect::kEqualTimes, first->second, portable));
  }

  Dependencies& found() { return found_; }

 private:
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

  const Invocation& invocation_;
  const std::vector<std::string> search_path_;
  std::unordered_map<std::string_view, bool> is_absent_;
  std::map<std::string, std::string> headers_;
  Dependencies found_;
};

}  // namespace

Dependencies dependencies_of(const Trace& trace, Invocation& invocation) {
  Collector collector(invocation);
  Locations locations(trace, invocation);
  for (const Event& event : trace.events) {
    if (event.kind != TraceRecord::kVariable || is_irrelevant_variable(event.text)) continue;
    if (collector.found().insert(dependency(Aspect::kVariable, event.text)).second)
      locations.add_options(invocation.variable(event.text));
  }

  const std::vector<const Event*> inputs = inputs_of(trace, invocation);
  std::map<std::string, std::string> headers;
  for (const Event* event : inputs) {
    if (event->kind != TraceRecord::kOpened || event->stamp.type != S_IFREG) continue;
    if (event->program == "nvcc" && event->text != invocation.source)
      locations.add_options(read_file(invocation.absolute(event->text)));
    if (event->program.starts_with("cc1") && !headers.contains(event->text))
      headers[event->text] = read_file(invocation.absolute(event->text));
  }
  for (const auto& [path, text] : headers) {
    collector.add_header(path, text);
    locations.add_header(path, text);
  }
  for (const Event* event : inputs) {
    collector.add_input(*event);
    locations.add_input(event->text);
  }
  collector.found().merge(locations.dependencies());
  return std::move(collector.found());
}

void check_unchanged(const Trace& trace, const Invocation& invocation) {
  std::unordered_map<std::string_view, FileStamp> now;
  for (const Event* event : inputs_of(trace, invocation)) {
    const auto [stamp, is_new] = now.try_emplace(event->text);
    if (is_new) stamp->second = stamp_of(invocation.absolute(event->text));
    if (stamp->second != event->stamp)
      throw std::runtime_error(event->text + " changed during the compile");
  }
}

}  // namespace kiln::nvcc
