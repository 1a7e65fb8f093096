// A plan shows NVRTC made-up folders, so that a tree hits wherever it is. That is right only while
// no path reaches the output, as it does through __FILE__ or assert. A program whose paths do is
// compiled with its own, and its entry is tied to them.
#pragma once

#include "server/tools/nvrtc/plan.h"

namespace kiln {

// The files that a plan's compile sees.
class PlanFiles : public FileView {
 public:
  // All that they refer to must outlive this.
  PlanFiles(const Plan& plan, KnownFiles& caller, FileSource& toolchain, ContentStore& contents)
      : FileView(layout_of(plan), caller, toolchain, contents), plan_(plan) {}

  // Whether a compile with the caller's own paths might not give this output. In doubt, it might.
  bool paths_matter(const Manifest& read, std::string_view cubin, std::string_view ptx);

  // Release 1.1 kept results with made-up paths in them, so its entries are examined here.
  bool accepts(const Outcome& outcome) override;

 private:
  const Plan& plan_;
};

// Whether the source alone makes it unlikely that a compile with made-up folders would do.
bool is_likely_to_show_paths(const Plan& plan);

// The same compile, with the paths as the caller spelt them. It keeps the key.
Plan with_own_paths(const Plan& plan);

// Turns the manifest of a compile of `own` into one for `plan`, which only a caller with the same
// paths matches. It names none of those paths, since other callers are asked about its files.
Manifest tied_to_paths(const Plan& plan, const Plan& own, Manifest manifest);
bool is_tied_to_paths(const Manifest& manifest);

}  // namespace kiln
