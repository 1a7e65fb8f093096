// The label with which a client tells its per-user daemon which NVRTC the client's environment has.
// One daemon serves all of a user's environments, and a request that names no toolchain should get
// the caller's own NVRTC.
#pragma once

#include "common/nvrtc/installation.h"

namespace kiln {

// The gRPC metadata that carries the label.
constexpr const char* kInstallLabelHeader = "kiln-nvrtc-bin";

// Returns the build's id followed by the library's path, so the label changes when the installation
// is upgraded in place.
inline std::string install_label(const NvrtcInstallation& installation) {
  return installation.id + installation.library.native();
}

inline fs::path library_in_label(std::string_view label) {
  return label.substr(std::min(label.find('/'), label.size()));
}

}  // namespace kiln
