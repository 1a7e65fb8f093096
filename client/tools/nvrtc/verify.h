#pragma once

#include "client/relay/comparison.h"
#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::cli {

// `served` answered `call`, from the artifact `served_id` unless that is empty. `explain` asks the
// daemon about that call.
Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const v1::Program& program, const NvrtcOutput& served,
                             const std::string& served_id,
                             const std::function<v1::Explanation()>& explain);

}  // namespace kiln::cli
