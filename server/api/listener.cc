#include "server/api/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/un.h>

#include <cstring>

#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/ipc/wire.h"
#include "server/api/settings.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr int kCheckMilliseconds = 200;
constexpr int kSocketType = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

bool is_same_file(const fs::path& path, const struct stat& known) {
  struct stat now {};
  return ::stat(path.c_str(), &now) == 0 && now.st_dev == known.st_dev &&
         now.st_ino == known.st_ino;
}

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

// Descriptors are given out lowest first. The last ones are left for workers and the cache.
bool leaves_too_few(int descriptor) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor) >= limit.rlim_cur - limit.rlim_cur / 8;
}

}  // namespace

Listener::Listener(std::string address, mode_t socket_mode)
    : address_(std::move(address)), path_(socket_path_of(address_)), socket_mode_(socket_mode) {}

std::unique_ptr<Listener> Listener::claim(const std::string& address, mode_t socket_mode) {
  std::unique_ptr<Listener> listener(new Listener(address, socket_mode));
  const fs::path& path = listener->path_;
  if (path.empty()) return listener;
  if (path.native().size() >= sizeof sockaddr_un::sun_path)
    throw std::runtime_error(path.string() + " is too long for a socket, which takes 107 bytes");
  constexpr double kTimeoutSeconds = 60;
  for (const Clock::time_point start = Clock::now(); seconds_since(start) < kTimeoutSeconds;) {
    const bool locked = listener->try_lock();
    if (wire::connect_to(path)) return nullptr;
    if (locked) return listener;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error(
      fmt::format("another daemon holds {} but does not answer", lock_file_of(path).string()));
}

bool Listener::try_lock() {
  const fs::path path = lock_file_of(path_);
  struct stat held {};
  if (::fstat(lock_.get(), &held) != 0 || !is_same_file(path, held)) {
    lock_ = Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock_) throw_errno("cannot listen in " + path_.parent_path().string());
  }
  return ::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void Listener::bind_unix() {
  sockaddr_un address{.sun_family = AF_UNIX};
  path_.native().copy(address.sun_path, sizeof address.sun_path - 1);
  if (fs::is_socket(fs::symlink_status(path_))) ::unlink(path_.c_str());
  Fd socket(::socket(AF_UNIX, kSocketType, 0));
  // Nobody can connect before `listen`, by when it has its mode.
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(path_.c_str(), socket_mode_) != 0 || ::stat(path_.c_str(), &socket_file_) != 0 ||
      ::stat(path_.parent_path().c_str(), &folder_) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    throw_errno("cannot listen on " + address_);
  sockets_.clear();
  sockets_.push_back(std::move(socket));
}

void Listener::bind_tcp() {
  const size_t colon = address_.rfind(':');
  const std::string given = address_.substr(0, colon);
  const std::string host(between(given, "[", "]").value_or(given));
  // Either wildcard means every address of both families.
  const bool wildcard = host.empty() || host == "::" || host == "0.0.0.0";
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(wildcard ? nullptr : host.c_str(), "0", &hints, &found))
    throw std::runtime_error(fmt::format("cannot listen on {}: {}", address_, gai_strerror(error)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, &::freeaddrinfo);

  uint16_t port = htons(parse_unsigned(address_.substr(colon + 1)).value_or(0));
  std::vector<std::string_view> bound;
  for (addrinfo* each = found; each != nullptr; each = each->ai_next) {
    // The port lies at the same place in both families.
    uint16_t& own_port = reinterpret_cast<sockaddr_in*>(each->ai_addr)->sin_port;
    own_port = port;
    const std::string_view bytes(reinterpret_cast<char*>(each->ai_addr), each->ai_addrlen);
    if (has(bound, bytes)) continue;
    Fd socket(::socket(each->ai_family, kSocketType, 0));
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (each->ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (::bind(socket.get(), each->ai_addr, each->ai_addrlen) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0) {
      // A family that this machine lacks is passed over.
      if (errno == EADDRINUSE) throw_errno("cannot listen on " + address_);
      continue;
    }
    ::getsockname(socket.get(), each->ai_addr, &each->ai_addrlen);
    port = own_port;
    bound.push_back(bytes);
    sockets_.push_back(std::move(socket));
  }
  if (sockets_.empty()) throw_errno("cannot listen on " + address_);
  address_ = fmt::format("{}:{}", given, ntohs(port));
}

void Listener::start(std::function<void(Fd)> take) {
  path_.empty() ? bind_tcp() : bind_unix();
  thread_ = std::jthread([this, take = std::move(take)](const std::stop_token& stop) {
    const std::pair<Fd, Fd> alarm = wire::socket_pair();
    const std::stop_callback wake(stop, [&] { ::shutdown(alarm.second.get(), SHUT_WR); });
    while (!stop.stop_requested()) {
      std::vector<pollfd> watched = {{.fd = alarm.first.get(), .events = POLLIN}};
      for (const Fd& socket : sockets_) watched.push_back({.fd = socket.get(), .events = POLLIN});
      ::poll(watched.data(), watched.size(), path_.empty() ? -1 : kCheckMilliseconds);
      for (size_t i = 1; i < watched.size(); ++i) {
        if (watched[i].revents != 0) accept_from(watched[i].fd, take);
      }
      if (!path_.empty() && !lost_ && !owns_socket_file()) restore_socket_file();
    }
  });
}

void Listener::stop() {
  thread_ = {};
  // With the socket gone, a client starts the next daemon rather than try this one again.
  if (!sockets_.empty() && owns_socket_file()) ::unlink(path_.c_str());
  sockets_.clear();
}

bool Listener::owns_socket_file() const { return is_same_file(path_, socket_file_); }

// Cleaners of /tmp remove sockets, and whole folders.
void Listener::restore_socket_file() {
  try {
    const fs::path folder = path_.parent_path();
    if (::mkdir(folder.c_str(), 0700) == 0) ::chmod(folder.c_str(), folder_.st_mode & 07777U);
    struct stat now {};
    if (::stat(folder.c_str(), &now) != 0) throw_errno("cannot make " + folder.string());
    if (now.st_uid != folder_.st_uid && now.st_uid != ::geteuid())
      throw std::runtime_error("its folder now belongs to another user");
    if (!try_lock() || wire::connect_to(path_))
      throw std::runtime_error("another daemon has taken its place");
    bind_unix();
    log::warn("the socket was removed, and has been made again", {{"address", address_}});
  } catch (const std::runtime_error& problem) {
    log::warn("the socket was removed", {{"address", address_}, {"reason", problem.what()}});
    lost_ = true;
  }
}

void Listener::accept_from(int socket, const std::function<void(Fd)>& take) {
  Fd connection(::accept4(socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection && has(std::array{EAGAIN, EINTR, ECONNABORTED}, errno)) return;
  if (connection && !leaves_too_few(connection.get())) {
    if (path_.empty()) set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    return take(std::move(connection));
  }
  const char* reason = connection ? "too few descriptors are left (ulimit -n)" : strerror(errno);
  if (warned_at_ == Clock::time_point() || seconds_since(warned_at_) > 60) {
    warned_at_ = Clock::now();
    log::warn("refusing connections", {{"address", address_}, {"reason", reason}});
  }
  // It is still in the queue, so the next poll would return at once.
  if (!connection) std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace kiln
