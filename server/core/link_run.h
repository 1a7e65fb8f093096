// Runs a LinkRequest. Each target needs one NVRTC step for each source, and then an nvJitLink step.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/nvjitlink/plan.h"

namespace kiln {

class LinkRun : public RequestRun {
 public:
  LinkRun(CallScope& scope, const v1::LinkRequest& request);

 private:
  void make(size_t index, v1::TargetResult& result) override;
  // Returns one result for each input. The result is empty for an input that needs no compile.
  std::vector<v1::TargetResult> compile_sources(Target target);
  void link(const LibraryBuild& linker, LinkPlan plan, v1::TargetResult& result);
  // Throws a Refusal with DUPLICATE_SYMBOL if both LTO IR and other code define the same function.
  void refuse_hidden_duplicates(const LibraryBuild& linker, const LinkPlan& plan);
  // Returns the path of a libcudadevrt.a of the linker's major release, or nothing if none is
  // found.
  std::optional<fs::path> device_runtime(const LibraryBuild& linker) const;

  const v1::LinkRequest& request_;
};

}  // namespace kiln
