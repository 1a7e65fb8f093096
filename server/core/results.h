// From a cache entry to what one caller is told: its own paths, and verdicts on its own launches.
#pragma once

#include "server/cache/entry.h"

namespace kiln {

// `result` must have its target and device.
void fill_result(const v1::CompileRequest& request, const Plan& plan, const Entry& entry,
                 v1::TargetResult& result);

v1::Artifact artifact_of(const Entry& entry, bool omit_binary);

}  // namespace kiln
