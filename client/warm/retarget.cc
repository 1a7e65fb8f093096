#include "client/warm/retarget.h"

#include "client/console/command.h"
#include "client/tools/nvrtc/retarget.h"
#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

constexpr std::string_view kNotCarriedOver = "not carried over";

}  // namespace

void retarget(Recording& recording, const std::vector<std::string>& gpus, LeftBehind& left_behind) {
  left_behind.entries += std::exchange(recording.entries, {}).size();
  recording.linkers.clear();
  for (const WarmItem& item : std::exchange(recording.items, {})) {
    if (item.link) {
      left_behind.links += item.partial ? 0 : 1;
      continue;
    }
    try {
      dynamic_cast<RecordedFiles&>(*item.files).know_only_what_was_seen(item.place);
    } catch (const std::runtime_error& problem) {
      throw UsageError(fmt::format("{}: {}", item.place, problem.what()));
    }
    std::set<std::string> made;
    for (const std::string& gpu : gpus) {
      WarmItem other = item;
      other.request = retarget_compile(item.request, gpu);
      other.retargeted = true;
      if (made.insert(join(other.request.program().options(), "\n")).second)
        recording.items.push_back(std::move(other));
    }
  }
}

void explain_unrecorded_header(const WarmItem& item, v1::CompileResponse& response) {
  for (v1::TargetResult& result : *response.mutable_results()) {
    // For a header that is absent, NVRTC runs to its end, and so the result has an origin.
    if (result.error().code() != v1::HEADER_NOT_FOUND || result.error().names().empty() ||
        result.origin() != v1::ORIGIN_UNSPECIFIED) {
      continue;
    }
    const std::string path = result.error().names(0);
    v1::Error& error = *result.mutable_error() =
        make_error(v1::HEADER_NOT_FOUND,
                   fmt::format("{}: it looks for {}, of which the recording says nothing",
                               kNotCarriedOver, path));
    error.add_names(path);
    add_fix(error,
            dynamic_cast<RecordedFiles&>(*item.files).knows_absent_paths()
                ? "record the program on that GPU"
                : "record the program on that GPU; or on any, if release 1.0 made this recording");
  }
}

bool is_not_carried_over(const v1::TargetResult& result) {
  return result.error().message().starts_with(kNotCarriedOver);
}

}  // namespace kiln::cli
