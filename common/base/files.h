// Helpers for files and folders. On failure they throw a std::system_error that names the path.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/fd.h"

namespace kiln {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path);
std::string read_all(int fd, const fs::path& path);
void write_all(int fd, std::string_view data, const fs::path& path);

// Creates or replaces the file through a FileWriter, so readers never see a partly written regular
// file.
void write_file(const fs::path& path, std::string_view data);

// Returns random hex digits, for a name that must not collide with those of other processes or
// hosts.
std::string random_name();

// Returns the folder that holds the running executable.
fs::path own_folder();
// Returns the path of an internal file that is installed with Kiln's programs, under lib/kiln.
fs::path helper_file(const std::string& name);

// Removes a file or a folder at the end of a scope.
class ScopedPath {
 public:
  explicit ScopedPath(fs::path path) : path_(std::move(path)) {}
  ScopedPath(const ScopedPath&) = delete;
  ScopedPath& operator=(const ScopedPath&) = delete;
  ~ScopedPath();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Replaces a file atomically: readers see the old file until commit(), and then the whole new file.
// A symbolic link, a device or a pipe is instead written in place.
class FileWriter {
 public:
  explicit FileWriter(fs::path path);

  void write(std::string_view data) { write_all(fd_.get(), data, path_); }
  void commit();

 private:
  fs::path path_;
  std::optional<ScopedPath> partial_;
  Fd fd_;
};

// Returns a new temporary path in the same folder as `path`, to write to before renaming to `path`.
fs::path partial_path(const fs::path& path);

// Creates a temporary folder that only this user can enter. The caller must remove it.
fs::path make_private_folder();

// A read-only mapping of a whole file.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }
  // Frees the memory pages behind `part`, which must lie within bytes(). The bytes stay valid, and
  // are read from the file again if they are accessed.
  void release(std::string_view part) const;

 private:
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace kiln
