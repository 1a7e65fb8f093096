// Tells which library of one build became which library of the next.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/launch/verdicts.h"

namespace kiln::checking {

// Returns each path without the folder or archive of `roots` that it is in. Paths that would then
// be equal keep as many of their folders as tell them apart.
std::vector<std::string> paths_within(const Repeated<std::string>& roots,
                                      const std::vector<std::string>& paths);

struct LibraryOutline {
  // As paths_within gives it.
  std::string path;
  std::set<std::string> families;
  bool has_kernels = true;
};

// Returns, for each older library, the index of the newer one that it became. No index comes twice.
std::vector<std::optional<size_t>> pair_libraries(const std::vector<LibraryOutline>& older,
                                                  const std::vector<LibraryOutline>& newer);

}  // namespace kiln::checking
