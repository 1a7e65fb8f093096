#include "client/check/baseline_file.h"

#include <google/protobuf/struct.pb.h>

#include <regex>
#include <set>

#include "client/check/zip.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/binary/kinds.h"
#include "common/launch/target.h"
#include "common/nvrtc/source_text.h"

namespace kiln::checking {
namespace {

constexpr int kFormat = 1;

[[noreturn]] void refuse(const fs::path& path, std::string_view problem) {
  throw ServiceError(StatusCode::kInvalidArgument,
                     fmt::format("the baseline {} {}", valid_utf8(path.native()), problem));
}

bool is_build(const fs::path& path) {
  if (!fs::is_regular_file(path)) return fs::is_directory(path);
  const MappedFile file(path);
  return is_zip(file.bytes()) || kind_of_binary(file.bytes()) != v1::LinkInput::KIND_UNSPECIFIED;
}

void parse(const fs::path& path, const std::string& text, google::protobuf::Message& message) try {
  from_json(text, message);
} catch (const ServiceError& problem) {
  const std::string_view cause = problem.what();
  refuse(path, fmt::format("is cut short or damaged: {}", cause.substr(0, cause.find('\n'))));
}

// The format is read first, since a later one may have fields that this release does not know.
void check_format(const fs::path& path, const std::string& text) {
  if (trim(text).empty()) refuse(path, "is empty");
  if (contains(text, "\n<<<<<<< ")) refuse(path, "has a merge conflict; write it again");
  google::protobuf::Struct root;
  if (trim(text).starts_with('{')) parse(path, text, root);
  const auto format = root.fields().find("format");
  if (format == root.fields().end())
    refuse(path, "is neither a file from --write-baseline, nor a wheel, a binary or a folder");
  if (format->second.number_value() != kFormat) {
    refuse(path, fmt::format("has format {}, but this release of Kiln reads only format {}",
                             to_json(format->second), kFormat));
  }
}

// Returns the group's `except` as the file has it.
std::string exceptions_text(const v1::Baseline::Group& group) {
  std::set<std::string> entries;
  for (const auto& [state, gpus] : group.except())
    entries.insert(json_string(state) + ": " + json_string(gpus));
  return "{" + join(entries, ", ") + "}";
}

void check_group(const fs::path& path, const v1::Baseline& baseline,
                 const v1::Baseline::Group& group) {
  static const std::regex digest("[0-9a-f]{8}");
  const std::vector<std::string_view> digests = split(group.digests(), ' ');
  const auto is_digest = [](std::string_view text) {
    return std::regex_match(text.begin(), text.end(), digest);
  };
  if (digests.empty() || !std::ranges::all_of(digests, is_digest))
    refuse(path, fmt::format("has damaged digests for {}; write it again", group.family()));
  std::set<std::string_view> seen;
  for (const auto& [state, gpus] : group.except()) {
    for (const std::string_view gpu : split(gpus, ' ')) {
      if (!has(baseline.gpus(), gpu))
        refuse(path, fmt::format("has a gap on '{}', which is not among its GPUs", gpu));
      if (!seen.insert(gpu).second)
        refuse(path, fmt::format("has {} twice for {}; write it again", gpu, group.family()));
    }
  }
}

void check_content(const fs::path& path, const v1::Baseline& baseline) {
  if (baseline.gpus().empty()) refuse(path, "names no GPU");
  for (const std::string& gpu : baseline.gpus()) {
    if (const auto target = parse_target(gpu); !target || Target{.sm = target->sm}.name() != gpu)
      refuse(path, fmt::format("has '{}' where an architecture such as sm_90 belongs", gpu));
  }
  if (baseline.libraries().empty()) refuse(path, "names no library");
  for (const v1::Baseline::Library& library : baseline.libraries()) {
    // A second entry would let the same gap pass twice as many kernels.
    std::set<std::pair<std::string, std::string>> seen;
    for (const v1::Baseline::Group& group : library.kernels()) {
      check_group(path, baseline, group);
      if (!seen.emplace(group.family(), exceptions_text(group)).second)
        refuse(path, fmt::format("has kernels of {} twice; write it again", group.family()));
    }
  }
}

std::string list_text(const google::protobuf::RepeatedPtrField<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), json_string);
  return "[" + join(quoted, ", ") + "]";
}

std::string lines_text(const std::vector<std::string>& lines, const std::string& indent) {
  if (lines.empty()) return "[]";
  return fmt::format("[\n{0}  {1}\n{0}]", indent, join(lines, ",\n  " + indent));
}

std::string library_text(const v1::Baseline::Library& library) {
  std::vector<std::string> groups;
  for (const v1::Baseline::Group& group : library.kernels()) {
    groups.push_back(fmt::format(
        R"({{"family": {}, {}"digests": "{}"}})", json_string(group.family()),
        group.except().empty() ? "" : fmt::format(R"("except": {}, )", exceptions_text(group)),
        group.digests()));
  }
  return fmt::format(R"({{"path": {}, "kernels": {}}})", json_string(library.path()),
                     lines_text(groups, "    "));
}

}  // namespace

std::optional<v1::Baseline> read_baseline(const fs::path& path) {
  if (is_build(path)) return std::nullopt;
  const std::string text = read_text_file(path, kGiB);
  check_format(path, text);
  v1::Baseline baseline;
  parse(path, text, baseline);
  check_content(path, baseline);
  return baseline;
}

void check_baseline_path(const fs::path& path) {
  if (path.has_parent_path() && !fs::is_directory(path.parent_path()))
    refuse(path, "cannot be written, since its folder does not exist");
  if (is_build(path)) refuse(path, "cannot be written, since a binary or a folder has that name");
}

// Protobuf's printer would put either all groups on one line, or each of their fields on its own. A
// line for each group makes a diff show which families changed.
void write_baseline(const fs::path& path, const v1::Baseline& baseline) {
  std::vector<std::string> launches;
  for (const v1::Launch& launch : baseline.launches()) launches.push_back(to_json(launch));
  std::vector<std::string> libraries;
  for (const v1::Baseline::Library& library : baseline.libraries())
    libraries.push_back(library_text(library));
  write_file(path, fmt::format(R"({{
  "format": {},
  "gpus": {},
  "driver": {},
  "launches": {},
  "libraries": {}
}}
)",
                               kFormat, list_text(baseline.gpus()), json_string(baseline.driver()),
                               lines_text(launches, "  "), lines_text(libraries, "  ")));
}

}  // namespace kiln::checking
