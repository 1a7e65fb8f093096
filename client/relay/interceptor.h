// A tool's own code in the relay, which answers its `call` messages. A tool that needs only `get`
// and `put` has none. Thread-safe.
#pragma once

#include "client/guest/protocol.h"
#include "client/relay/call.h"

namespace kiln::cli {

class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // Libraries for the program to preload. This is asked before the relay starts. Throws
  // std::runtime_error.
  virtual std::vector<fs::path> preloads() { return {}; }
  // May prepare the daemon while the program is still starting.
  virtual void get_ready() {}
  // Answers `request` on `socket`, and gives the call its outcome. Throws wire::Broken if the
  // process has gone.
  virtual void serve(Call& call, const protocol::Message& request, int socket) = 0;
  // Called once the program has ended.
  virtual void finish(bool /*has_program_failed*/) {}
};

// By the name of the tool.
using Interceptors = std::map<std::string, std::unique_ptr<Interceptor>>;

}  // namespace kiln::cli
