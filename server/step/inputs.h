#pragma once

#include "server/step/outcome.h"

namespace kiln {

// Gives access to the files that a step may read in addition to what its key covers. This base
// class has no files. Not thread-safe. Any method may query the caller, and may throw a
// ServiceError.
class Inputs {
 public:
  virtual ~Inputs() = default;

  // Returns whether each file look-up in `manifest` would have the same result now.
  virtual bool matches(const Manifest& manifest) { return manifest.empty(); }
  // Returns whether `outcome`, which was stored under the step's key, is what a run would give now.
  virtual bool accepts(const Outcome& outcome) { return matches(outcome.manifest); }
  // Repeats the look-ups of an earlier manifest, and returns a manifest with their current results.
  virtual Manifest refreshed(const Manifest& /*earlier*/) { return {}; }
  // Returns whether a run has looked for a file on the caller's disk.
  virtual bool reached_caller() const { return false; }
};

}  // namespace kiln
