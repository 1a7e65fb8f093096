#include "common/config/private_files.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace kiln {

void create_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) ::mkdir((partial /= part).c_str(), S_IRWXU);
}

void create_private_file(const fs::path& path, fs::perms mode) {
  // Closing a descriptor of an open database would drop this process's locks on it.
  if (::access(path.c_str(), F_OK) == 0) return;
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file) ::fchmod(file.get(), static_cast<mode_t>(mode));
}

void revoke_default_access(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return;
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return;
  if ((status.st_mode & (S_IROTH | S_IWOTH)) != S_IROTH) return;
  const mode_t revoked = (status.st_mode & S_IWGRP) != 0 ? S_IRWXO : S_IRWXG | S_IRWXO;
  ::chmod(path.c_str(), status.st_mode & ALLPERMS & ~revoked);
}

}  // namespace kiln
