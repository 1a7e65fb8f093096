#include "common/config/per_user.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/config/version.h"
#include "common/ipc/wire.h"

namespace kiln {
namespace {

std::string socket_name_prefix() {
  const std::optional<uint64_t> job = parse_unsigned(environment("SLURM_JOB_ID"));
  return fmt::format("{}-{}", version(), job ? fmt::format("job{}-", *job) : "");
}

// A daemon that is starting or has ended has a lock file, but no socket.
std::set<fs::path> known_sockets() {
  const std::string prefix = socket_name_prefix();
  std::set<fs::path> sockets;
  for (fs::path path : fs::directory_iterator(runtime_folder())) {
    if (path.extension() == ".lock") path.replace_extension();
    if (path.extension() == ".sock" && path.filename().native().starts_with(prefix))
      sockets.insert(path);
  }
  return sockets;
}

}  // namespace

fs::path private_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    throw_errno("cannot make " + folder.string());
  }
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0) throw_errno("cannot use " + folder.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 077U) != 0) {
    throw std::runtime_error(
        fmt::format("{} must be a folder that belongs to you and is closed to others (mode 700); "
                    "run chmod 700 on it, or set KILN_RUNTIME_DIR to another folder",
                    folder.string()));
  }
  return folder;
}

fs::path runtime_folder() {
  if (const std::string chosen = environment("KILN_RUNTIME_DIR"); !chosen.empty()) {
    return private_folder(fs::absolute(chosen));
  }
  const auto writable = [](const std::string& path) { return ::access(path.c_str(), W_OK) == 0; };
  if (const std::string runtime = environment("XDG_RUNTIME_DIR"); writable(runtime)) {
    return private_folder(fs::path(runtime) / "kiln");
  }
  const fs::path parent = writable("/tmp") ? "/tmp" : "/dev/shm";
  return private_folder(parent / fmt::format("kiln-{}", ::geteuid()));
}

fs::path user_cache_folder() {
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "kiln";
  const fs::path home = environment("HOME");
  return home.is_absolute() ? home / ".cache/kiln" : fs::path();
}

fs::path per_user_socket(std::string_view digest) {
  return runtime_folder() / fmt::format("{}{}.sock", socket_name_prefix(), digest);
}

std::set<fs::path> live_per_user_sockets() {
  std::set<fs::path> sockets = known_sockets();
  std::erase_if(sockets, [](const fs::path& socket) { return !has_daemon(socket); });
  return sockets;
}

void remove_old_per_user_files() {
  const fs::file_time_type a_day_ago = fs::file_time_type::clock::now() - std::chrono::hours(24);
  for (const fs::path& socket : known_sockets()) {
    const fs::path log = log_file_of(socket);
    std::error_code problem;
    if (fs::last_write_time(log, problem) > a_day_ago || problem || has_daemon(socket)) continue;
    const fs::path rotated_log = fs::path(log).replace_extension(".1.log");
    for (const fs::path& file : {log, rotated_log, socket, lock_file_of(socket)})
      fs::remove(file, problem);
  }
}

fs::path lock_file_of(const fs::path& socket) { return socket.string() + ".lock"; }

fs::path log_file_of(const fs::path& socket) { return fs::path(socket).replace_extension(".log"); }

bool has_daemon(const fs::path& socket) {
  const Fd lock(::open(lock_file_of(socket).c_str(), O_RDONLY | O_CLOEXEC));
  if (lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK) return true;
  // A cleaner of /tmp may have removed the lock file.
  return static_cast<bool>(wire::connect_to(socket));
}

}  // namespace kiln
