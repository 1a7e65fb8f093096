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
  // The major version of the CUDA release.
  int major = 0;
};

// `path` is a libnvrtc, or a folder that holds one, such as a CUDA toolkit, a wheel's folder or a
// lib folder. On failure, throws a std::runtime_error that says what is missing.
NvrtcInstallation inspect_nvrtc(const fs::path& path);

// Returns the CUDA and CCCL header folders that belong with a libnvrtc, in search order. If Kiln
// was installed with a private NVRTC, any missing set of headers is taken from there. The first
// call for a user may then load the private NVRTC, to unpack its bundled headers into the user's
// cache folder.
std::vector<fs::path> include_folders_of(const fs::path& library);

// Like search_libraries() for NVRTC, but the libraries that inspect_nvrtc() rejects come last.
std::vector<fs::path> search_nvrtc(std::vector<fs::path> prefixes);

}  // namespace kiln
