// Length-prefixed messages over a stream socket, between processes of one build: the daemon and
// its workers, the drop-in and its relay. Needs only libc and the C++ library.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/fd.h"

namespace kiln::wire {

// Thrown when the peer has disconnected, or has sent a malformed message.
class Broken : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Writer {
 public:
  Writer& number(uint64_t value);
  Writer& text(std::string_view value);
  Writer& texts(const std::vector<std::string>& values);

  // `attached`, if given, is a descriptor that the peer receives with the message.
  void send(int socket, int attached = -1);
  // Returns the message without its length prefix, for nesting in another message.
  std::string bytes() const { return buffer_.substr(sizeof(uint64_t)); }

 private:
  std::string buffer_ = std::string(sizeof(uint64_t), '\0');
};

class Reader {
 public:
  Reader() = default;
  explicit Reader(std::string bytes) : buffer_(std::move(bytes)) {}

  // Blocks for one message. Returns nothing if the peer closed the socket between messages.
  static std::optional<Reader> receive(int socket);
  // Like receive(), but throws Broken if the peer has closed the socket.
  static Reader expect(int socket);
  // Like expect(), but busy-waits first. Use it for an answer that is likely within a few
  // milliseconds.
  static Reader spin_and_expect(int socket);

  bool is_at_end() const { return position_ == buffer_.size(); }
  // These three throw Broken if the message has no such value left.
  uint64_t number();
  std::string text();
  std::vector<std::string> texts();
  Fd take_attached() { return std::move(attached_); }

 private:
  std::string_view take(uint64_t size);

  std::string buffer_;
  size_t position_ = 0;
  Fd attached_;
};

// Waits up to `timeout`, and returns whether the socket has data, a connection to accept, or an end
// of file.
bool is_readable(int socket, std::chrono::milliseconds timeout = {});
// Like is_readable(), but busy-waits and does not sleep. See spin_wait.h.
bool spin_until_readable(int socket, std::chrono::microseconds timeout);

std::pair<Fd, Fd> socket_pair();
// Connects to a Unix socket. Returns a closed Fd on failure, as when nothing listens at `path`.
Fd connect_to(const std::string& path);
Fd listen_on(const std::string& path);

}  // namespace kiln::wire
