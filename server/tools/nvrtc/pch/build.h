// Builds one precompiled header (PCH). No caller is available to ask for files, so they come from
// another compile that has read them.
#pragma once

#include "server/tools/nvrtc/pch/live_reads.h"
#include "server/tools/nvrtc/pch/logs.h"
#include "server/tools/nvrtc/pch/recipe.h"
#include "server/tools/nvrtc/workers.h"

namespace kiln {

struct Pch {
  // The file is unlinked, so it disappears however the daemon ends.
  Fd file;
  uint64_t bytes = 0;
  // The macros that are defined only after the prefix, and so may have any value. See recipe.h.
  MacroNames moved;
  // The values of the other movable macros. A compile must have the same values to use this PCH.
  Macros fixed;
  Manifest manifest;
  VolatileMacros volatile_macros;
  Replay warnings;
  // An estimate of the time that one use saves.
  double saving_seconds = 0;

  // Returns a read-only descriptor with its own file position, or a closed Fd on failure.
  Fd open() const;
};

// Describes a PCH to be built.
struct PchOrder {
  NvrtcWorkers* workers;
  NvrtcCall call;
  bool strict;
  IncludePrefix prefix;
  // The manifest of a compile that had this prefix.
  std::shared_ptr<const Manifest> files;
  // The files that are not in `files`, if that compile is still running. Null otherwise.
  std::shared_ptr<LiveReads> live;
};

struct PchBuildContext {
  ContentStore& contents;
  const Limits& limits;
  const Waiters& waiters;
  fs::path folder;
};

// Thrown if a PCH with the given moved macros would be incorrect, or would save no time.
class NoPch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Builds and checks the PCH. Throws NoPch if it is unusable, and any other exception if the build
// could not be attempted.
std::unique_ptr<Pch> build_pch(const PchOrder& order, const MacroNames& moved,
                               const PchBuildContext& context);

}  // namespace kiln
