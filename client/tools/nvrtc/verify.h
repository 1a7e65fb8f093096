#pragma once

#include "client/relay/call.h"
#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::cli {

// Holds `served`, the answer to `call`, against the real library. `served_id` is its entry, or is
// empty. `explain` asks the daemon how it compiles that call.
Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const v1::Program& program, const NvrtcOutput& served,
                             const std::string& served_id,
                             const std::function<v1::Explanation()>& explain);

}  // namespace kiln::cli
