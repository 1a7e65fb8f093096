#include "client/check/baseline_file.h"

#include <google/protobuf/struct.pb.h>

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

void check_content(const fs::path& path, const v1::Baseline& baseline) {
  if (baseline.gpus().empty()) refuse(path, "names no GPU");
  for (const std::string& gpu : baseline.gpus()) {
    if (const auto target = parse_target(gpu); !target || Target{.sm = target->sm}.name() != gpu)
      refuse(path, fmt::format("has '{}' where an architecture such as sm_90 belongs", gpu));
  }
  // A second entry would let the same gap pass twice as many kernels.
  std::set<std::array<std::string_view, 4>> seen;
  for (const v1::Baseline::Gap& gap : baseline.gaps()) {
    if (const size_t digests = split(gap.digests(), ' ').size(); digests != gap.kernels()) {
      refuse(path, fmt::format("gives {} kernels of {} but {} digests; write it again",
                               gap.kernels(), gap.family(), digests));
    }
    for (const std::string& gpu : gap.gpus()) {
      if (!has(baseline.gpus(), gpu))
        refuse(path, fmt::format("has a gap on '{}', which is not among its GPUs", gpu));
      if (!seen.insert({gap.library(), gap.family(), gap.gap(), gpu}).second)
        refuse(path, fmt::format("has one gap of {} twice; write it again", gap.family()));
    }
  }
}

std::string list_text(const google::protobuf::RepeatedPtrField<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), json_string);
  return "[" + join(quoted, ", ") + "]";
}

std::string lines_text(const std::vector<std::string>& lines) {
  return lines.empty() ? "[]" : "[\n    " + join(lines, ",\n    ") + "\n  ]";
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

// Protobuf's printer would put either all gaps on one line, or each of their fields on its own. A
// line for each gap makes a diff show which families changed.
void write_baseline(const fs::path& path, const v1::Baseline& baseline) {
  std::vector<std::string> launches;
  for (const v1::Launch& launch : baseline.launches()) launches.push_back(to_json(launch));
  std::vector<std::string> gaps;
  for (const v1::Baseline::Gap& gap : baseline.gaps()) {
    gaps.push_back(fmt::format(
        R"({{"library": {}, "family": {}, "gap": {}, "gpus": {}, "kernels": {}, "working": {}, )"
        R"("digests": "{}"}})",
        json_string(gap.library()), json_string(gap.family()), json_string(gap.gap()),
        list_text(gap.gpus()), gap.kernels(), gap.working(), gap.digests()));
  }
  write_file(path, fmt::format(R"({{
  "format": {},
  "gpus": {},
  "driver": {},
  "launches": {},
  "single_library": {},
  "gaps": {}
}}
)",
                               kFormat, list_text(baseline.gpus()), json_string(baseline.driver()),
                               lines_text(launches), baseline.single_library(), lines_text(gaps)));
}

}  // namespace kiln::checking
