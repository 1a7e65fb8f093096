// The gRPC server for the Service, with health checks and reflection. It serves from the moment
// that it is constructed.
#pragma once

#include <memory>

#include "server/api/calls.h"
#include "server/api/listener.h"
#include "server/api/settings.h"

namespace kiln {

class RpcServer {
 public:
  using Listeners = std::vector<std::unique_ptr<Listener>>;

  // Throws std::runtime_error if it cannot listen. All the arguments must outlive the server.
  RpcServer(const Settings& settings, const Listeners& listeners, Service& service, Calls& calls);
  // Waits up to the drain timeout for the running calls to finish, and then stops the server.
  ~RpcServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
