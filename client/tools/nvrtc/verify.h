// `kiln run --verify`: holds what the daemon served against a compile by the real library.
#pragma once

#include <functional>

#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::cli {

struct Comparison {
  // The parts that are wrong, such as "cubin".
  std::vector<std::string> differing;
  // Why some part could be neither passed nor failed, if one could not.
  std::string why_not_compared;
  // The cache's entry, if the answer has one.
  std::string artifact_id;
};

// `served` answered `call`, from the artifact `served_id` unless that is empty. `explain` asks the
// daemon about that call.
Comparison compare_with_real(const NvrtcInstallation& nvrtc, const NvrtcCall& call,
                             const NvrtcOutput& served, const std::string& served_id,
                             const std::function<v1::Explanation()>& explain);

}  // namespace kiln::cli
