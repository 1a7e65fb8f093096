// Checks a manifest's prebuilt binaries as `kiln check` does, with no daemon.
#pragma once

#include "client/warm/manifest.h"

namespace kiln::cli {

// Returns a result for each of the item's targets, in the same form as a compile's results. The
// results include the binary if `with_binary` is set. Throws std::system_error if the binary cannot
// be read.
v1::BatchResult check_prebuilt(const WarmItem& item, bool with_binary);

// Merges the prebuilt items into a selection, in the manifest's order of preference. On entry,
// `response` is the daemon's choice among the items that have a source, or is empty if no item has
// a source. Throws a Refusal for an unknown GPU.
void select_among_prebuilt(const std::vector<WarmItem>& items, const v1::SelectRequest& request,
                           v1::SelectResponse& response);

}  // namespace kiln::cli
