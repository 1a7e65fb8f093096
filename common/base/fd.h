// An owned file descriptor. Header-only, so that the drop-in can use it with nothing to link.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

namespace kiln {

// The highest value to which Kiln's programs raise their limit on open file descriptors.
constexpr int kMaxDescriptors = 65536;

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void close() {
    if (fd_ >= 0) ::close(release());
  }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

inline void close_descriptors_from(int first) {
  // close_range() exists since Linux 5.9, and has the same system call number on every
  // architecture.
  constexpr long kCloseRange = 436;
  if (::syscall(kCloseRange, first, ~0U, 0) == 0) return;
  for (int fd = first; fd < kMaxDescriptors; ++fd) ::close(fd);
}

[[noreturn]] inline void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace kiln
