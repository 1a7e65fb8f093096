// Matches the patterns of --accept, which name the kernels and files whose gaps do not fail the
// check.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln::checking {

class AcceptedGaps {
 public:
  explicit AcceptedGaps(const Repeated<std::string>& patterns);

  // These two return whether any pattern covers the gap, and mark each such pattern as used.
  // `covers_file` is for a file that cannot be read. Such a file is a gap on every GPU, so only a
  // pattern without "@GPU" covers it.
  bool covers(const std::string& path, const v1::Kernel& kernel, const v1::Device& device);
  bool covers_file(const std::string& path);

  // Returns a warning for each pattern that covered no gap, except for patterns that apply only to
  // GPUs that are not in `checked`.
  std::vector<std::string> warnings(const std::vector<v1::Device>& checked) const;

 private:
  struct Accept {
    std::string text;
    std::string pattern;
    // The GPUs after the pattern's "@". If empty, the pattern applies to every GPU.
    std::vector<v1::Device> gpus;
    bool used = false;

    bool holds_on(const v1::Device& device) const;
    bool matches_file(const std::string& path) const;
  };

  std::vector<Accept> accepts_;
};

}  // namespace kiln::checking
