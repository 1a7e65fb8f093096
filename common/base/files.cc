#include "common/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <random>

#include "common/base/bounded_read.h"
#include "common/base/text.h"

namespace kiln {
namespace {

// No protobuf message can carry more, so Kiln has no use for a larger file.
constexpr uint64_t kMaxWholeFileBytes = INT32_MAX;

Fd open_or_throw(const fs::path& path, int flags, const std::string& failure) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!fd) throw_errno(failure);
  return fd;
}

size_t size_of(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 ? static_cast<size_t>(status.st_size) : 0;
}

}  // namespace

std::string read_file(const fs::path& path) { return read_file(path, kMaxWholeFileBytes); }

std::string read_all(int fd, const fs::path& path) {
  return read_all(fd, path, kMaxWholeFileBytes);
}

void write_all(int fd, std::string_view data, const fs::path& path) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno != EINTR) throw_errno("cannot write " + path.string());
    if (count > 0) data.remove_prefix(static_cast<size_t>(count));
  }
}

FileWriter::FileWriter(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path_, ignored);
  if (!fs::exists(status) || fs::is_regular_file(status)) partial_.emplace(partial_path(path_));
  fd_ = open_or_throw(partial_ ? partial_->path() : path_,
                      O_WRONLY | O_CREAT | (partial_ ? O_EXCL : O_TRUNC),
                      "cannot write " + path_.string());
  // The new file must not give other users more access than the file that it replaces.
  if (struct stat made{}; fs::is_regular_file(status) && ::fstat(fd_.get(), &made) == 0)
    ::fchmod(fd_.get(), made.st_mode & (static_cast<mode_t>(status.permissions()) | S_IRWXU));
}

void FileWriter::commit() {
  // NFS reports a failed write at close.
  if (::close(fd_.release()) != 0 ||
      (partial_ && ::rename(partial_->path().c_str(), path_.c_str()) != 0)) {
    throw_errno("cannot write " + path_.string());
  }
}

void write_file(const fs::path& path, std::string_view data) {
  FileWriter writer(path);
  writer.write(data);
  writer.commit();
}

std::string random_name() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}", device(), device());
}

fs::path own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path helper_file(const std::string& name) {
  return own_folder().parent_path() / "lib/kiln" / name;
}

ScopedPath::~ScopedPath() {
  // A process that has not ended yet may add a file to a folder while it is being emptied.
  constexpr int kMaxAttempts = 10;
  std::error_code error;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    fs::remove_all(path_, error);
    if (error != std::errc::directory_not_empty && error != std::errc::no_such_file_or_directory)
      break;
  }
}

fs::path partial_path(const fs::path& path) {
  return path.parent_path() / (".kiln-partial-" + random_name());
}

fs::path make_private_folder() {
  // Sockets go here, and their paths are limited to 107 bytes.
  constexpr size_t kLongestParent = 60;
  const std::string configured = environment("TMPDIR");
  for (const std::string& parent : {configured, std::string("/tmp"), std::string("/dev/shm")}) {
    std::string pattern = parent + "/kiln-XXXXXX";
    if (!parent.starts_with('/') || parent.size() > kLongestParent) continue;
    if (::mkdtemp(pattern.data()) != nullptr) return pattern;
  }
  throw_errno("cannot make a temporary folder");
}

MappedFile::MappedFile(const fs::path& path) {
  const Fd fd = open_or_throw(path, O_RDONLY, "cannot read " + path.string());
  size_ = size_of(fd.get());
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (address_ == MAP_FAILED) throw_errno("cannot read " + path.string());
}

void MappedFile::release(std::string_view part) const {
  // Linux maps the pages around a fault too.
  constexpr size_t kStep = 65536;
  const auto offset = static_cast<size_t>(part.data() - bytes().data());
  const size_t start = offset / kStep * kStep;
  ::madvise(static_cast<char*>(address_) + start, offset + part.size() - start, MADV_DONTNEED);
}

MappedFile::~MappedFile() {
  if (size_ > 0) ::munmap(address_, size_);
}

}  // namespace kiln
