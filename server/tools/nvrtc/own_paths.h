// A plan gives NVRTC made-up folder names, so that a source tree hits wherever it is. That is
// correct only if no path reaches the output, as one does through __FILE__ or assert. A program
// whose paths do reach the output is compiled with the caller's own paths, and its entry is valid
// only for those paths.
#pragma once

#include "server/tools/nvrtc/plan.h"

namespace kiln {

// The files that a plan's compile sees.
class PlanFiles : public FileView {
 public:
  // Everything that the arguments refer to must outlive this object.
  PlanFiles(const Plan& plan, KnownFiles& caller, FileSource& toolchain, ContentStore& contents)
      : FileView(layout_of(plan), caller, toolchain, contents), plan_(plan) {}

  // Returns whether a compile with the caller's own paths might give another output than `cubin`
  // and `ptx`. Returns true when in doubt. `read` is the compile's manifest.
  bool paths_matter(const Manifest& read, std::string_view cubin, std::string_view ptx);

  // Release 1.1 kept results with made-up paths in them, so its entries are examined here.
  bool accepts(const Outcome& outcome) override;

 private:
  const Plan& plan_;
};

// Returns whether the source alone suggests that paths will reach the output, so that a compile
// with made-up folders would be wasted.
bool is_likely_to_show_paths(const Plan& plan);

// Returns a copy of the plan that uses the paths as the caller spelt them. The key is unchanged.
Plan with_own_paths(const Plan& plan);

// Turns the manifest of a compile of `own`, which with_own_paths() gave, into a manifest for `plan`
// that only a caller with the same paths matches. The result contains none of those paths, since
// other callers are asked about the files that it lists.
Manifest tied_to_paths(const Plan& plan, const Plan& own, Manifest manifest);
bool is_tied_to_paths(const Manifest& manifest);

}  // namespace kiln
