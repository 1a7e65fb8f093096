// The other end of the drop-in, for one tool: turns a program's calls into strict requests.
// Thread-safe.
#pragma once

#include <stop_token>

#include "client/relay/tally.h"
#include "common/config/cuda_libraries.h"
#include "common/ipc/wire.h"

namespace kiln::cli {

class Interceptor {
 public:
  Interceptor(const CudaLibrary& library, ToolTally& tally) : library_(library), tally_(tally) {}
  virtual ~Interceptor() = default;

  const CudaLibrary& library() const { return library_; }
  ToolTally& tally() const { return tally_; }

  // May load the likely build while the program is still starting.
  virtual void get_ready() {}
  // Reads the library's path, its first bytes and the call, and writes the output. Throws the
  // reason for a fall-back. Returns false for an answer that --verify did not pass.
  virtual bool serve(wire::Reader& call, wire::Writer& output, const std::stop_token& stop) = 0;

 private:
  const CudaLibrary library_;
  ToolTally& tally_;
};

}  // namespace kiln::cli
