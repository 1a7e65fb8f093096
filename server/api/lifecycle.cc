#include "server/api/lifecycle.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/base/per_user.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/wire.h"

namespace kiln {
namespace {

// A pipe that was inherited would keep whoever reads it waiting for as long as the daemon lives.
void close_inherited_descriptors() {
  std::vector<int> open;
  std::error_code no_proc;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd", no_proc)) {
    open.push_back(static_cast<int>(parse_unsigned(entry.path().filename().native()).value_or(0)));
  }
  for (const int fd : open) {
    if (fd > STDERR_FILENO) ::close(fd);
  }
}

}  // namespace

Background::Background() {
  close_inherited_descriptors();
  auto [waiting, working] = wire::socket_pair();
  const pid_t child = ::fork();
  if (child < 0) throw_errno("cannot fork");
  if (child == 0) {
    ::setsid();
    parent_ = std::move(working);
    return;
  }
  working.close();
  if (wire::Reader::receive(waiting.get())) ::_exit(0);
  const int status = wait_for(child);
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

void Background::ready() {
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    ::dup2(null.get(), standard);
  fs::current_path("/");
  try {
    wire::Writer().send(parent_.get());
  } catch (const wire::Broken&) {
    // Whoever started it has gone, but others may be waiting for this daemon.
  }
  parent_.close();
}

std::optional<Fd> claim_socket(const fs::path& socket) {
  if (socket.native().size() >= sizeof sockaddr_un::sun_path) {
    throw std::runtime_error(socket.string() + " is too long for a socket, which takes 107 bytes");
  }
  const fs::path path = lock_file_of(socket);
  Fd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) throw_errno("cannot listen in " + socket.parent_path().string());
  constexpr double kPatienceSeconds = 60;
  for (const Clock::time_point start = Clock::now(); seconds_since(start) < kPatienceSeconds;) {
    const bool locked = ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (wire::connect_to(socket)) return std::nullopt;
    if (locked) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error(
      fmt::format("another daemon holds {} but does not answer", path.string()));
}

}  // namespace kiln
