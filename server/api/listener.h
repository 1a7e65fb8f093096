// Accepts connections on one address. It replaces gRPC's own listener, which stops for good when
// file descriptors run out, does not notice that its socket file was removed, and removes the
// socket file of another daemon.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>

#include "common/base/clock.h"
#include "common/base/files.h"

namespace kiln {

class Listener {
 public:
  // Creates a listener for `address`, which is "unix:PATH" or "HOST:PORT". A Unix socket is
  // reserved from now on. If another daemon holds the reservation while it starts or stops, this
  // waits until that daemon serves or has gone. Returns null if another daemon is serving on the
  // socket.
  static std::unique_ptr<Listener> claim(const std::string& address, mode_t socket_mode);
  ~Listener() { stop(); }

  // Starts listening, and passes each connection to `take` on the listener's thread. Throws
  // std::runtime_error on failure.
  void start(std::function<void(Fd)> take);
  // Stops listening. The socket stays reserved until the listener is destroyed.
  void stop();

  // Returns the address. After `start`, a TCP address has the port that was actually bound.
  const std::string& address() const { return address_; }
  // Returns true if the socket file was removed and could not be created again.
  bool lost() const { return lost_; }

 private:
  Listener(std::string address, mode_t socket_mode);

  bool try_lock();
  void bind_unix();
  void bind_tcp();
  bool owns_socket_file() const;
  void restore_socket_file();
  void accept_from(int socket, const std::function<void(Fd)>& take);

  std::string address_;
  // The path of the Unix socket, or empty for TCP.
  const fs::path path_;
  const mode_t socket_mode_;
  Fd lock_;
  std::vector<Fd> sockets_;
  struct stat socket_file_ {};
  struct stat folder_ {};
  std::atomic<bool> lost_ = false;
  Clock::time_point warned_at_;
  std::jthread thread_;
};

}  // namespace kiln
