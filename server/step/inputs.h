#pragma once

#include "server/step/outcome.h"

namespace kiln {

// The files that a step may read besides what its key covers. This base class has none.
// For one thread at a time. Any call may ask the caller, and throw a ServiceError.
class Inputs {
 public:
  virtual ~Inputs() = default;

  // Whether each look-up would end the same way now.
  virtual bool matches(const Manifest& manifest) { return manifest.empty(); }
  // Whether a stored outcome with the step's key is what a run would give now.
  virtual bool accepts(const Outcome& outcome) { return matches(outcome.manifest); }
  // The manifest of a run that made the same look-ups now.
  virtual Manifest refreshed(const Manifest& /*earlier*/) { return {}; }
  // Whether a run has looked on the caller's disk.
  virtual bool reached_caller() const { return false; }
};

}  // namespace kiln
