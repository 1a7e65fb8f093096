#include "common/ipc/wire.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "common/ipc/spin_wait.h"

namespace kiln::wire {
namespace {

constexpr uint64_t kLargestMessage = uint64_t{1} << 31U;

// A message header with room for one descriptor.
struct Envelope {
  Envelope(char* data, size_t size) : piece{data, size} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  iovec piece;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
};

// Returns false if the socket ended before the first byte.
bool receive_exactly(int socket, char* data, size_t size, Fd& attached) {
  for (size_t filled = 0; filled < size;) {
    Envelope envelope(data + filled, size - filled);
    const ssize_t count = ::recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0 && filled == 0) return false;
    if (count <= 0) throw Broken("the connection ended inside a message");
    if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control), sizeof fd);
      attached = Fd(fd);
    }
    filled += static_cast<size_t>(count);
  }
  return true;
}

template <class Operation>
Fd unix_socket(const std::string& path, Operation operation) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  errno = ENAMETOOLONG;
  if (path.size() >= sizeof address.sun_path) return {};
  path.copy(address.sun_path, path.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) return {};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (TEMP_FAILURE_RETRY(operation(socket.get(), generic, sizeof address)) != 0) return {};
  return socket;
}

}  // namespace

Writer& Writer::number(uint64_t value) {
  buffer_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Writer& Writer::text(std::string_view value) {
  number(value.size());
  buffer_.append(value);
  return *this;
}

Writer& Writer::texts(const std::vector<std::string>& values) {
  number(values.size());
  for (const std::string& value : values) text(value);
  return *this;
}

void Writer::send(int socket, int attached) {
  const uint64_t size = buffer_.size() - sizeof size;
  std::memcpy(buffer_.data(), &size, sizeof size);
  for (size_t sent = 0; sent < buffer_.size();) {
    Envelope envelope(buffer_.data() + sent, buffer_.size() - sent);
    if (attached >= 0 && sent == 0) {
      cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
      control->cmsg_level = SOL_SOCKET;
      control->cmsg_type = SCM_RIGHTS;
      control->cmsg_len = CMSG_LEN(sizeof attached);
      std::memcpy(CMSG_DATA(control), &attached, sizeof attached);
    } else {
      envelope.header.msg_controllen = 0;
    }
    const ssize_t count = ::sendmsg(socket, &envelope.header, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) throw Broken("the connection is closed");
    if (count > 0) sent += static_cast<size_t>(count);
  }
}

std::optional<Reader> Reader::receive(int socket) {
  Reader reader;
  uint64_t size = 0;
  if (!receive_exactly(socket, reinterpret_cast<char*>(&size), sizeof size, reader.attached_)) {
    return std::nullopt;
  }
  if (size > kLargestMessage) throw Broken("a message is too large");
  reader.buffer_.resize(size);
  if (!receive_exactly(socket, reader.buffer_.data(), size, reader.attached_)) {
    throw Broken("the connection ended inside a message");
  }
  return reader;
}

Reader Reader::expect(int socket) {
  std::optional<Reader> reader = receive(socket);
  if (!reader) throw Broken("the connection is closed");
  return std::move(*reader);
}

Reader Reader::spin_and_expect(int socket) {
  spin_until_readable(socket, std::chrono::milliseconds(3));
  return expect(socket);
}

uint64_t Reader::number() {
  uint64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

std::string Reader::text() { return std::string(take(number())); }

std::vector<std::string> Reader::texts() {
  std::vector<std::string> values;
  for (uint64_t left = number(); left > 0; --left) values.push_back(text());
  return values;
}

std::string_view Reader::take(uint64_t size) {
  if (size > buffer_.size() - position_) throw Broken("a message is cut short");
  position_ += size;
  return std::string_view(buffer_).substr(position_ - size, size);
}

bool is_readable(int socket, std::chrono::milliseconds timeout) {
  pollfd watched{.fd = socket, .events = POLLIN};
  const timespec limit{timeout.count() / 1000, timeout.count() % 1000 * 1000000};
  return ::ppoll(&watched, 1, &limit, nullptr) > 0;
}

bool spin_until_readable(int socket, std::chrono::microseconds timeout) {
  return spin_until(timeout, [&] { return is_readable(socket); });
}

std::pair<Fd, Fd> socket_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("socketpair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd connect_to(const std::string& path) { return unix_socket(path, ::connect); }

Fd listen_on(const std::string& path) {
  Fd socket = unix_socket(path, ::bind);
  if (!socket || ::listen(socket.get(), SOMAXCONN) != 0) throw_errno("cannot listen on " + path);
  return socket;
}

}  // namespace kiln::wire
