#include "client/warm/retarget.h"

#include "client/console/command.h"
#include "client/tools/nvrtc/retarget.h"
#include "client/warm/replay.h"
#include "common/base/errors.h"
#include "common/base/text.h"

namespace kiln::cli {

void retarget(Recording& recording, const std::vector<std::string>& gpus, NotCarriedOver& dropped) {
  for (const fs::path& entry : std::exchange(recording.entries, {})) {
    std::optional<Recipe> recipe = read_recipe(entry);
    if (recipe && can_replay(recipe->tool)) {
      recording.recipes.push_back(std::move(*recipe));
    } else {
      ++dropped.entries;
    }
  }
  recording.linkers.clear();
  for (const WarmItem& item : std::exchange(recording.items, {})) {
    if (item.link) {
      dropped.links += item.partial ? 0 : 1;
      continue;
    }
    try {
      dynamic_cast<RecordedFiles&>(*item.files).know_only_what_was_seen(item.place);
    } catch (const std::runtime_error& problem) {
      throw UsageError(fmt::format("{}: {}", item.place, problem.what()));
    }
    std::set<std::string> distinct_options;
    for (const std::string& gpu : gpus) {
      WarmItem retargeted = item;
      retargeted.request = retarget_compile(item.request, gpu);
      retargeted.retargeted = true;
      if (distinct_options.insert(join(retargeted.request.program().options(), "\n")).second)
        recording.items.push_back(std::move(retargeted));
    }
  }
}

bool needs_unrecorded_header(const WarmItem& item, const v1::TargetResult& result) {
  // If a header is known to be absent, NVRTC runs to its end, and so the result has an origin.
  return item.retargeted && result.error().code() == v1::HEADER_NOT_FOUND &&
         !result.error().names().empty() && result.origin() == v1::ORIGIN_UNSPECIFIED;
}

void explain_unrecorded_header(const WarmItem& item, v1::CompileResponse& response) {
  for (v1::TargetResult& result : *response.mutable_results()) {
    if (!needs_unrecorded_header(item, result)) continue;
    const std::string path = result.error().names(0);
    v1::Error& error = *result.mutable_error() = make_error(
        v1::HEADER_NOT_FOUND,
        fmt::format("not carried over: it looks for {}, of which the recording says nothing",
                    path));
    error.add_names(path);
    add_fix(error, dynamic_cast<RecordedFiles&>(*item.files).knows_absent_paths()
                       ? "record the program on that GPU"
                       : "record the program on that GPU; or on any GPU, if release 1.0 "
                         "made this recording");
  }
}

}  // namespace kiln::cli
