// One address that the daemon accepts connections on. gRPC's own listener stops for good when
// descriptors run out, does not notice that its socket was removed, and removes another daemon's.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>

#include "common/base/clock.h"
#include "common/base/files.h"

namespace kiln {

class Listener {
 public:
  // `address` is "unix:PATH" or "HOST:PORT". A Unix socket is reserved from now on: if its holder
  // is starting or stopping, this waits to see which. Null if another daemon is serving there.
  static std::unique_ptr<Listener> claim(const std::string& address, mode_t socket_mode);
  ~Listener() { stop(); }

  // `take` is given each connection, on a thread of this listener. Throws std::runtime_error.
  void start(std::function<void(Fd)> take);
  // The reservation lasts until it is destroyed.
  void stop();

  // With the port that it got.
  const std::string& address() const { return address_; }
  // Its socket was removed, and could not be made again.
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
  // Empty for TCP.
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
