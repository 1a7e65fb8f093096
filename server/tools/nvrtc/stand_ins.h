// NVRTC has no standard library. These headers stand in for it. They are searched last and build on
// libcu++, but their types are laid out as the host's, and their functions give what nvcc's give.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/inputs/path_map.h"

namespace kiln {

// What a compile gets beside the stand-ins. Each addition would change some programs that have no
// need of it, so a program gets it only after failing for the lack of it.
struct StandIns {
  // The host's other headers, which have nothing for a GPU, as empty files. They would mislead
  // `__has_include`.
  bool empty_host_headers = false;
  // Wrappers that give NVIDIA's headers the host's integer types, for a program that includes one
  // of NVIDIA's before a stand-in. A program with no stand-in may count on NVIDIA's own types.
  bool host_integers_everywhere = false;
  // A macro that hides NVRTC's `pow(float, int)` and `pow(double, int)`, which nvcc does not have.
  // It renames every other `pow` too.
  bool renamed_pow = false;

  bool operator==(const StandIns&) const = default;
};

// The folders to search before the caller's own, and those to search after all others.
std::vector<Mount> leading_stand_in_folders(StandIns stand_ins);
std::vector<Mount> stand_in_folders(StandIns stand_ins);
// The options that must come before the caller's own.
std::vector<std::string> stand_in_options(StandIns stand_ins);

// For a real path within one of those folders. Null if there is no such header.
const std::string* find_stand_in(std::string_view path);

// The C headers that declare `identifier` as a macro or a type.
std::vector<std::string> stand_ins_that_mention(std::string_view identifier);

// Whether std has this name, such as "tuple", for something other than cuda::std's.
bool has_host_layout(std::string_view name);

bool is_host_header(std::string_view name);

}  // namespace kiln
