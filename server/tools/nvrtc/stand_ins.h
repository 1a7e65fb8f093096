// NVRTC has no standard library, so Kiln supplies stand-in headers. They are searched last and
// build on libcu++, but their types have the same layout as on the host, and their functions give
// the same results as with nvcc.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/inputs/path_map.h"

namespace kiln {

// Optional additions to the stand-in headers. Each addition would change some programs that do not
// need it, so a program gets it only after failing to compile without it.
struct StandIns {
  // Supplies empty files for the host's other headers, such as <iostream>, which have nothing for a
  // GPU. The drawback is that they mislead `__has_include`.
  bool empty_host_headers = false;
  // Adds wrappers that give NVIDIA's headers the host's integer types, for a program that includes
  // an NVIDIA header before a stand-in header. The drawback is that a program that uses no stand-in
  // header may rely on NVIDIA's own types.
  bool host_integers_everywhere = false;
  // Adds a macro that hides NVRTC's `pow(float, int)` and `pow(double, int)`, which nvcc does not
  // have. The drawback is that it renames every other `pow` too.
  bool renamed_pow = false;

  bool operator==(const StandIns&) const = default;
};

// The first function returns the folders to search before the caller's own, and the second the
// folders to search after all others.
std::vector<Mount> leading_stand_in_folders(StandIns stand_ins);
std::vector<Mount> stand_in_folders(StandIns stand_ins);
// The options that must come before the caller's own.
std::vector<std::string> stand_in_options(StandIns stand_ins, uint32_t cuda_version);

// Returns the text of a stand-in header, or null if there is no such header. `path` starts with the
// Mount::real of one of those folders. The text lives as long as the process.
const std::string* find_stand_in(std::string_view path);

// Returns the names of the stand-in C headers that declare `identifier` as a macro or a type.
std::vector<std::string> stand_ins_that_mention(std::string_view identifier);

// Returns whether std::NAME, such as std::tuple, is Kiln's own definition with the host's layout,
// and so differs from cuda::std::NAME.
bool has_host_layout(std::string_view name);

// Returns whether `name` is one of the headers that `empty_host_headers` supplies.
bool is_host_header(std::string_view name);

}  // namespace kiln
