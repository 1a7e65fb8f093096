// The interface of a tool's own code in the relay, which answers the tool's `call` messages. A tool
// that needs only `get` and `put` has no Interceptor. Implementations must be thread-safe.
#pragma once

#include "client/guest/protocol.h"
#include "client/relay/call.h"

namespace kiln::cli {

class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Returns the libraries that the program must preload. It is called before the relay starts, and
  // may throw std::runtime_error.
  virtual std::vector<fs::path> preloads() { return {}; }
  // May prepare the daemon while the program is still starting.
  virtual void get_ready() {}
  // Answers `request` on `socket`, and gives the call its outcome. Throws wire::Broken if the
  // process has gone.
  virtual void serve(Call& call, const protocol::Message& request, int socket) = 0;
  // Called once the program has ended.
  virtual void finish(bool /*has_program_failed*/) {}
};

// Maps each tool's name to its Interceptor.
using Interceptors = std::map<std::string, std::unique_ptr<Interceptor>>;

}  // namespace kiln::cli
