// A LinkRequest: for each target, an NVRTC step for each source, and then a link.
#pragma once

#include "server/core/request_run.h"
#include "server/tools/nvjitlink/plan.h"

namespace kiln {

class LinkRun : public RequestRun {
 public:
  LinkRun(CallScope& scope, const v1::LinkRequest& request);

 private:
  void make(size_t index, v1::TargetResult& result) override;
  // One result for each input. It is empty for an input that needs no compile.
  std::vector<v1::TargetResult> compile_sources(Target target);
  void link(const LibraryBuild& linker, LinkPlan plan, v1::TargetResult& result);
  // Throws DUPLICATE_SYMBOL for a function that both LTO IR and other code define.
  void refuse_hidden_duplicates(const LibraryBuild& linker, const LinkPlan& plan);
  std::optional<fs::path> device_runtime(const LibraryBuild& linker) const;

  const v1::LinkRequest& request_;
};

}  // namespace kiln
