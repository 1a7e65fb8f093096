// Finds, starts and stops per-user daemons. A user has one for each distinct set of settings.
#pragma once

#include "common/base/files.h"
#include "kiln/client.h"

namespace kiln {

// The daemon for the settings that this process had when the object was made.
class PerUserDaemon {
 public:
  // `program` is as ClientOptions::daemon. Throws std::runtime_error for a bad runtime folder.
  explicit PerUserDaemon(std::string program = "");

  // The socket of the daemon that the user started by hand with these settings, if there is one.
  // Otherwise it is the socket on which `start` would start a daemon.
  fs::path socket() const;

  // Starts the daemon unless it is listening, and returns its socket. Throws a ServiceError.
  fs::path start() const;

 private:
  fs::path socket_for(const std::string& digest) const;

  std::string program_;
  std::vector<std::string> environment_;
  std::string settings_digest_;
  fs::path hand_started_socket_;
};

// Stops the daemons of live_per_user_sockets, and those that clients are just starting, and waits
// until they have closed their caches. Returns how many there were. Throws a ServiceError.
size_t stop_per_user_daemons(const CallOptions& options);

}  // namespace kiln
