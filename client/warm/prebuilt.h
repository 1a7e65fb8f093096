// A manifest's binaries, judged here as `kiln check` does, and answered as a compile would be.
#pragma once

#include "client/warm/manifest.h"

namespace kiln::cli {

// A result for each of its targets.
v1::CompileResponse judge_prebuilt(const WarmItem& item);

// `response` is the daemon's choice among the items that have a source, and is empty if there are
// none. This gives the others their turns.
void select_among_prebuilt(const std::vector<WarmItem>& items, const v1::SelectRequest& request,
                           v1::SelectResponse& response);

}  // namespace kiln::cli
