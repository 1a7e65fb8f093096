// The patterns of --accept, which name the kernels and files whose gaps fail nothing.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln::checking {

class AcceptedGaps {
 public:
  explicit AcceptedGaps(const Repeated<std::string>& patterns);

  // Both say whether a pattern covers the gap, and mark each such pattern as used. A file that
  // cannot be read is a gap on every GPU, so only a pattern with no GPU covers it.
  bool covers(const std::string& path, const v1::Kernel& kernel, const v1::Device& device);
  bool covers_file(const std::string& path);

  // Returns a warning for each pattern that covered nothing, unless it is only for other GPUs than
  // those of `checked`.
  std::vector<std::string> warnings(const std::vector<v1::Device>& checked) const;

 private:
  struct Accept {
    std::string text;
    std::string pattern;
    // If there are none, it holds on every GPU.
    std::vector<v1::Device> gpus;
    bool used = false;

    bool holds_on(const v1::Device& device) const;
    bool matches_file(const std::string& path) const;
  };

  std::vector<Accept> accepts_;
};

}  // namespace kiln::checking
