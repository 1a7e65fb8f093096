#include "client/relay/program_paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

namespace kiln::cli {
namespace {

std::chrono::nanoseconds since_epoch(const statx_timestamp& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// A file's times come from a clock that lags, so no file made before now can be later than this.
// It is taken as `kiln run` starts, since the relay may first be scheduled after the program.
const std::chrono::nanoseconds kRunStart = std::chrono::system_clock::now().time_since_epoch();

bool was_made_after(const fs::path& path, std::chrono::nanoseconds time) {
  constexpr unsigned kWanted = STATX_TYPE | STATX_BTIME | STATX_CTIME;
  struct statx status {};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, kWanted, &status) != 0) return false;
  if ((status.stx_mask & STATX_BTIME) != 0) return since_epoch(status.stx_btime) >= time;
  // Some file systems keep no creation time. A folder then counts as old if it holds an old file.
  if (since_epoch(status.stx_ctime) < time) return false;
  if (!S_ISDIR(status.stx_mode)) return true;
  std::error_code error;
  return std::ranges::all_of(fs::directory_iterator(path, error),
                             [&](const auto& each) { return was_made_after(each.path(), time); }) &&
         !error;
}

// CuPy removes the folder that it wrote a source to, and then gives NVRTC that source's path.
bool was_removed_by_tempfile(const fs::path& path) {
  std::error_code error;
  return path.filename().native().starts_with("tmp") &&
         fs::symlink_status(path, error).type() == fs::file_type::not_found;
}

// Whether the folder is sticky and world-writable, like /tmp, or is the folder that TMPDIR names.
bool is_temporary_folder(const fs::path& folder, const fs::path& tmpdir) {
  constexpr fs::perms kAsTmp = fs::perms::sticky_bit | fs::perms::others_write;
  std::error_code error;
  const fs::perms mode = fs::status(folder, error).permissions();
  if (error) return false;
  return (mode & kAsTmp) == kAsTmp ||
         fs::equivalent(folder, tmpdir.empty() ? "/tmp" : tmpdir, error);
}

bool leads_down(const fs::path& relative) { return !relative.empty() && *relative.begin() != ".."; }

}  // namespace

ProgramPaths::ProgramPaths(const fs::path& base_dir) {
  if (base_dir.empty()) return;
  base_dir_ = fs::absolute(base_dir).lexically_normal();
  real_base_dir_ = fs::weakly_canonical(base_dir_);
}

std::string ProgramPaths::relative(const std::string& path,
                                   const fs::path& working_directory) const {
  if (base_dir_.empty() || !path.starts_with('/')) return path;
  for (const fs::path& base : {base_dir_, real_base_dir_}) {
    const fs::path below = fs::path(path).lexically_normal().lexically_relative(base);
    if (!leads_down(below)) continue;
    const fs::path real = below == "." ? real_base_dir_ : real_base_dir_ / below;
    const fs::path shortened = real.lexically_relative(working_directory);
    // After a symbolic link, ".." does not lead to the parent that the path's text shows.
    std::error_code error;
    const fs::path reached = fs::weakly_canonical(working_directory / shortened / "", error);
    if (!error && reached == fs::weakly_canonical(fs::path(path) / "", error)) return shortened;
  }
  return path;
}

bool ProgramPaths::is_under_base_dir(const fs::path& real_path) const {
  return !base_dir_.empty() && leads_down(real_path.lexically_relative(real_base_dir_));
}

bool ProgramPaths::is_generated(const fs::path& path, const fs::path& tmpdir) const {
  fs::path normal = path.lexically_normal();
  if (!normal.has_filename()) normal = normal.parent_path();
  return normal.is_absolute() && is_temporary_folder(normal.parent_path(), tmpdir) &&
         (was_made_after(normal, kRunStart) || was_removed_by_tempfile(normal));
}

bool ProgramPaths::is_named_by_digest(const fs::path& file) {
  constexpr size_t kLength = 52;
  const std::string name = file.filename();
  return name.starts_with('c') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz234567") == kLength &&
         name[kLength] == '.';
}

}  // namespace kiln::cli
