// Packs the cubins and PTX of several targets into one fatbin.
#pragma once

#include "server/step/step.h"
#include "server/tools/library_tool.h"

namespace kiln {

class FatbinStep : public Step {
 public:
  // Each image must have its target, kind and binary set. If two images have the same target, the
  // first is kept. Throws a Refusal if an image is LTO IR.
  FatbinStep(LibraryTool& tool, LibraryBuild build, std::vector<v1::Artifact> images);

  std::string name() const override { return "the fatbin"; }
  const std::string& key() const override { return key_; }
  KeyFields key_fields() const override;
  Outcome run(const Waiters& waiters) override;
  void present(const Outcome& outcome, v1::TargetResult& result) const override;

 private:
  LibraryTool& nvfatbin_;
  const LibraryBuild build_;
  std::vector<v1::Artifact> images_;
  // The target of each image, as nvcc spells it: "sm_90a" or "compute_80".
  std::vector<std::string> targets_;
  std::string key_;
};

}  // namespace kiln
