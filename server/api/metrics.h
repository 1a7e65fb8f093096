// Serves the daemon's counters to Prometheus. They are read at each scrape, so serving them adds no
// cost to requests.
#pragma once

#include <memory>

#include "server/api/calls.h"
#include "server/core/service.h"

namespace kiln {

class MetricsServer {
 public:
  // Throws std::runtime_error if it cannot listen.
  MetricsServer(const std::string& address, Service& service, Calls& calls);
  ~MetricsServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
