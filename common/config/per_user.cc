#include "common/config/per_user.h"

#include <sys/stat.h>

#include "common/base/text.h"
#include "common/config/version.h"

namespace kiln {

fs::path private_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    throw_errno("cannot make " + folder.string());
  }
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0) throw_errno("cannot use " + folder.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 077U) != 0) {
    throw std::runtime_error(
        fmt::format("{} must be a folder that belongs to you and is closed to others (mode 700); "
                    "KILN_RUNTIME_DIR names another",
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

fs::path per_user_socket() {
  const std::optional<uint64_t> job = parse_unsigned(environment("SLURM_JOB_ID"));
  return runtime_folder() /
         fmt::format("{}{}.sock", version(), job ? fmt::format("-job{}", *job) : "");
}

fs::path lock_file_of(const fs::path& socket) { return socket.string() + ".lock"; }

}  // namespace kiln
