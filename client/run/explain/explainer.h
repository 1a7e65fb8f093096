// `kiln run --explain`: has a program's refusals noted, and says at its end those that matter.
#pragma once

#include <map>

#include "common/base/files.h"
#include "common/launch/verdicts.h"

namespace kiln::explaining {

class Explainer {
 public:
  // `scratch` is a private folder that outlives this. Says if the driver cannot be watched.
  Explainer(const fs::path& scratch, const std::vector<std::string>& command);

  // For the program's environment.
  const std::map<std::string, std::string>& variables() const { return variables_; }

  // Prints each refusal once, and returns them. Those that the program went on from are left out,
  // unless it has failed.
  Repeated<v1::Error> finish(bool failed) const;

 private:
  fs::path folder_;
  std::map<std::string, std::string> variables_;
  bool found_cupti_ = false;
};

}  // namespace kiln::explaining
