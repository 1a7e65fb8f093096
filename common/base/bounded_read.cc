#include "common/base/bounded_read.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/text.h"

namespace kiln {

FileTooLarge::FileTooLarge(const fs::path& path, uint64_t size, uint64_t max_bytes)
    : std::system_error(std::make_error_code(std::errc::file_too_large),
                        fmt::format("cannot read {}, which is over the limit of {} B",
                                    path.string(), grouped(max_bytes))),
      size_(size) {}

std::string read_file(const fs::path& path, uint64_t max_bytes) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw_errno("cannot read " + path.string());
  return read_all(fd.get(), path, max_bytes);
}

std::string read_all(int fd, const fs::path& path, uint64_t max_bytes) {
  struct stat status {};
  const uint64_t size = ::fstat(fd, &status) == 0 ? static_cast<uint64_t>(status.st_size) : 0;
  if (size > max_bytes) throw FileTooLarge(path, size, max_bytes);
  // The extra byte lets the end of the file show without growing the buffer.
  std::string data(size + 1, '\0');
  uint64_t filled = 0;
  while (true) {
    if (filled > max_bytes) throw FileTooLarge(path, filled, max_bytes);
    if (filled == data.size()) {
      const uint64_t doubled = std::max<uint64_t>(4096, filled * 2);
      data.resize(doubled < max_bytes ? doubled : max_bytes + 1);
    }
    const ssize_t count = ::read(fd, data.data() + filled, data.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("cannot read " + path.string());
    if (count > 0) filled += static_cast<uint64_t>(count);
  }
  data.resize(filled);
  return data;
}

}  // namespace kiln
