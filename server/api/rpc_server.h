// The gRPC front of the Service, with health and reflection. It serves from when it is made.
#pragma once

#include <memory>

#include "server/api/calls.h"
#include "server/api/listener.h"
#include "server/api/settings.h"

namespace kiln {

class RpcServer {
 public:
  using Listeners = std::vector<std::unique_ptr<Listener>>;

  // Throws std::runtime_error if it cannot listen. All must outlive it.
  RpcServer(const Settings& settings, const Listeners& listeners, Service& service, Calls& calls);
  // Drains first.
  ~RpcServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
