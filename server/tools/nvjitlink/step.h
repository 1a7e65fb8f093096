// The step that runs one link with nvJitLink, in a fresh worker process. Its key covers all its
// inputs.
#pragma once

#include "server/step/step.h"
#include "server/tools/library_tool.h"
#include "server/tools/nvjitlink/plan.h"

namespace kiln {

class LinkStep : public Step {
 public:
  LinkStep(LibraryTool& tool, LibraryBuild build, LinkPlan plan);

  std::string name() const override;
  const std::string& key() const override { return key_; }
  KeyFields key_fields() const override;
  Outcome run(const Waiters& waiters) override;
  std::optional<Description> describe(const Outcome& outcome) const override;
  void present(const Outcome& outcome, v1::TargetResult& result) const override;

 private:
  LibraryTool& nvjitlink_;
  const LibraryBuild build_;
  const LinkPlan plan_;
  // For the key: each input's kind and name, and each source file's size and time.
  std::vector<std::string> labels_;
  std::string key_;
};

}  // namespace kiln
