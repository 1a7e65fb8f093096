// Finds out which NVRTC library a program uses. Each process loads its own NVRTC, and the process's
// drop-in tells the relay which library that is.
#pragma once

#include "client/relay/flags.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

// Inspects the library that a process loaded from `path`. Throws std::runtime_error if Kiln cannot
// use it.
NvrtcInstallation loaded_nvrtc(const fs::path& path);

// Guesses which library the program will load. Returns the library that --nvrtc names, or else the
// first library in the command's environment, in the order that docs/reference/tools/nvrtc.md
// gives. Throws std::runtime_error if no NVRTC is found.
NvrtcInstallation likely_nvrtc(const Common& common, const RunFlags& flags);

// Returns "PATH (build ID)", for messages.
std::string nvrtc_label(const NvrtcInstallation& nvrtc);

}  // namespace kiln::cli
