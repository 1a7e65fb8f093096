// Finds NVRTC on this machine and identifies a build without loading it.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.h"

namespace kiln {

struct NvrtcInstallation {
  fs::path library;
  fs::path builtins;
  // 32 hex digits from the GNU build ids of both libraries.
  std::string id;
  // Of the CUDA release.
  int major = 0;
};

// `path` is a libnvrtc, or a folder such as a toolkit, a wheel's or a lib folder.
// Throws std::runtime_error, saying what is missing.
NvrtcInstallation inspect_nvrtc(const fs::path& path);

// The CUDA and CCCL header folders that belong with a libnvrtc, in search order. Where Kiln has a
// private NVRTC, that lends the parts which are missing. The first such call for a user may load
// it, to unpack its bundled headers into the user's cache folder.
std::vector<fs::path> include_folders_of(const fs::path& library);

// As search_libraries. Any that inspect_nvrtc refuses come last.
std::vector<fs::path> search_nvrtc(std::vector<fs::path> prefixes);

}  // namespace kiln
