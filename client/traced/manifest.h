// Builds a manifest from a trace. The manifest lists everything that the compile depended on.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/trace.h"

namespace kiln::traced {

// The text of each file that the preprocessor read, by path.
using Headers = std::map<std::string, std::string>;

struct Inputs {
  // The events that name an input file, or a file that was looked for and is absent.
  std::vector<const Event*> events;
  // The arguments, the variables' values, and the text of the files that may hold options.
  Words options;
  Headers headers;
};

// Returns the whole manifest. It includes the results of pinned_folders() and held_paths().
Dependencies dependencies_of(const Trace& trace, Findings findings, Invocation& invocation);

// Returns dependencies that tie folders to their present paths. A folder is tied if its files may
// also have been reached by a path that would not move with the folder. Also adds the toolchain's
// folders to the invocation's fixed folders.
Dependencies pinned_folders(const Trace& trace, const Inputs& inputs, Invocation& invocation);
// Returns a dependency for each path that the compile's result contains, or was computed from.
Dependencies held_paths(const Trace& trace, const Headers& headers, const Invocation& invocation);

// Throws std::runtime_error if a file is no longer as the compile found it.
void check_unchanged(const Trace& trace, const Invocation& invocation);

}  // namespace kiln::traced
