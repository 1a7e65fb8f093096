#pragma once

#include "client/relay/call.h"
#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::cli {

// Compares `served`, Kiln's answer to `call`, with what the real library gives, for --verify.
// `served_id` is the id of the served entry, or is empty. `explain` asks the daemon how it compiles
// the call.
Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const v1::Program& program, const NvrtcOutput& served,
                             const std::string& served_id,
                             const std::function<v1::Explanation()>& explain);

}  // namespace kiln::cli
