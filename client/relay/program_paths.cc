#include "client/relay/program_paths.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace kiln::cli {
namespace {

std::chrono::nanoseconds since_epoch(int64_t seconds, int64_t nanoseconds) {
  return std::chrono::seconds(seconds) + std::chrono::nanoseconds(nanoseconds);
}

// A file's times come from a clock that lags, so no file made before now can be later than this.
// It is taken as `kiln run` starts, since the relay may first be scheduled after the program.
const std::chrono::nanoseconds kRunStart = std::chrono::system_clock::now().time_since_epoch();

// Any folder that is set up as /tmp is, and the folder that TMPDIR names.
bool is_temporary_folder(const fs::path& folder) {
  constexpr fs::perms kAsTmp = fs::perms::sticky_bit | fs::perms::others_write;
  std::error_code error;
  const fs::perms mode = fs::status(folder, error).permissions();
  if (error) return false;
  return (mode & kAsTmp) == kAsTmp || fs::equivalent(folder, fs::temp_directory_path(error), error);
}

}  // namespace

ProgramPaths::ProgramPaths(const fs::path& base_dir) : started_(kRunStart) {
  if (base_dir.empty()) return;
  base_dir_ = fs::absolute(base_dir).lexically_normal();
  real_base_dir_ = fs::weakly_canonical(base_dir_);
}

std::string ProgramPaths::relative(const std::string& path,
                                   const fs::path& working_directory) const {
  if (base_dir_.empty() || !path.starts_with('/')) return path;
  for (const fs::path& base : {base_dir_, real_base_dir_}) {
    const fs::path below = fs::path(path).lexically_normal().lexically_relative(base);
    if (below.empty() || *below.begin() == "..") continue;
    const fs::path real = below == "." ? real_base_dir_ : real_base_dir_ / below;
    const fs::path shortened = real.lexically_relative(working_directory);
    // After a link, ".." leads elsewhere than its text says.
    std::error_code error;
    const fs::path reached = fs::weakly_canonical(working_directory / shortened / "", error);
    if (!error && reached == fs::weakly_canonical(fs::path(path) / "", error)) return shortened;
  }
  return path;
}

bool ProgramPaths::is_generated(const fs::path& path) const {
  fs::path normal = path.lexically_normal();
  if (!normal.has_filename()) normal = normal.parent_path();
  struct statx status {};
  if (!normal.is_absolute() || !is_temporary_folder(normal.parent_path()) ||
      ::statx(AT_FDCWD, normal.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_CTIME, &status) !=
          0) {
    return false;
  }
  const statx_timestamp made =
      (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : status.stx_ctime;
  return since_epoch(made.tv_sec, made.tv_nsec) >= started_;
}

}  // namespace kiln::cli
