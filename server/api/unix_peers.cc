#include "server/api/unix_peers.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "common/base/text.h"

namespace kiln {

std::optional<uid_t> uid_of_peer(std::string_view peer) {
  if (!consume(peer, "unix:uid-")) return std::nullopt;
  const std::optional<uint64_t> uid = parse_unsigned(peer.substr(0, peer.find('-')));
  return uid ? std::optional(static_cast<uid_t>(*uid)) : std::nullopt;
}

}  // namespace kiln

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int getpeername(int socket, sockaddr* address,
                                                          socklen_t* size) noexcept {
  const socklen_t capacity = *size;
  if (::syscall(SYS_getpeername, socket, address, size) != 0) return -1;
  if (capacity < sizeof(sockaddr_un) || address->sa_family != AF_UNIX) return 0;
  ucred peer{};
  socklen_t peer_size = sizeof peer;
  struct stat connection {};
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0 ||
      ::fstat(socket, &connection) != 0)
    return -1;
  sockaddr_un named{.sun_family = AF_UNIX};
  fmt::format_to_n(named.sun_path, sizeof named.sun_path - 1, "uid-{}-connection-{}", peer.uid,
                   connection.st_ino);
  std::memcpy(address, &named, sizeof named);
  *size = sizeof named;
  return 0;
}
