// Matches each library of an older build with the corresponding library of a newer build.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/launch/verdicts.h"

namespace kiln::checking {

// Returns each path relative to the folder or archive in `roots` that contains it. If several
// results would be equal, they keep as many parent folders as are needed to tell them apart.
std::vector<std::string> paths_within(const Repeated<std::string>& roots,
                                      const std::vector<std::string>& paths);

struct LibraryOutline {
  // The library's path, as paths_within returns it.
  std::string path;
  std::set<std::string> families;
  bool has_kernels = true;
};

// Returns, for each library in `older`, the index of its match in `newer`, or nullopt if it has no
// match. No index is returned twice.
std::vector<std::optional<size_t>> pair_libraries(const std::vector<LibraryOutline>& older,
                                                  const std::vector<LibraryOutline>& newer);

}  // namespace kiln::checking
