// Finds, starts and stops per-user daemons. A user has a separate daemon for each distinct set of
// settings.
#pragma once

#include "common/base/files.h"
#include "kiln/client.h"

namespace kiln {

// Represents the daemon for the settings that this process had when the object was constructed.
class PerUserDaemon {
 public:
  // `program` is the kilnd to start, as in ClientOptions::daemon. Throws std::runtime_error if the
  // user's runtime folder cannot be used.
  explicit PerUserDaemon(std::string program = "");

  // If the user has started a daemon by hand with these settings, returns that daemon's socket.
  // Otherwise returns the socket on which `start` would start a daemon.
  fs::path socket() const;

  // Starts the daemon unless it is already listening, and returns its socket. Throws a ServiceError
  // if the daemon does not start.
  fs::path start() const;

 private:
  fs::path socket_for(const std::string& digest) const;

  std::string program_;
  std::vector<std::string> environment_;
  std::string settings_digest_;
  fs::path hand_started_socket_;
};

// Stops all the daemons that live_per_user_sockets finds, including any that clients are just
// starting, and waits until they have closed their caches. Returns the number of daemons. Throws a
// ServiceError if a daemon does not stop.
size_t stop_per_user_daemons(const CallOptions& options);

}  // namespace kiln
