// NVRTC has no standard library. These headers are searched last, and build on libcu++.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/inputs/path_map.h"
#include "server/step/manifest.h"

namespace kiln {

enum class StandIns : uint8_t {
  // What nvcc accepts in device code.
  kFull,
  // And the host's other headers, which have nothing for a GPU. They are not there from the start,
  // since `__has_include` would then promise them.
  kWithEmptyHostHeaders,
  // libcu++'s headers under their standard names, and a few macros: what release 1.0 gave. It is
  // for programs that lean on libcu++'s <cmath>, or that declare what the full set does.
  kForwarding,
};

// In the order of the search.
std::vector<Mount> stand_in_folders(StandIns set);
// For a real path within one of those. Null if there is no such header.
const std::string* find_stand_in(std::string_view path);

// Whether it found a header of the full set that the forwarding set has otherwise.
bool does_more_than_forward(const LookUp& look_up);

// The C headers that may declare `identifier`.
std::vector<std::string> stand_ins_that_mention(std::string_view identifier);

bool is_host_header(std::string_view name);

}  // namespace kiln
