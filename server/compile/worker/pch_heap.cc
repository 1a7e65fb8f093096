#include "server/compile/worker/pch_heap.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace kiln::worker {
namespace {

// Address space only: pages are touched as a precompiled header needs them.
constexpr size_t kHeapBytes = size_t{1} << 30U;
// Beyond this a header stays mapped, so that the workers share the pages that they only read.
constexpr size_t kResidentBytes = size_t{64} << 20U;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kInPlace = MAP_PRIVATE | MAP_FIXED;

char* heap = nullptr;
// How much of the resident part has been read into, and where its first true mapping starts.
size_t used = 0;
size_t mapped_from = kResidentBytes;

void* map(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  const long result = ::syscall(SYS_mmap, address, size, protection, flags, file, offset);
  return reinterpret_cast<void*>(result);  // NOLINT(performance-no-int-to-ptr)
}

bool read_block(void* address, size_t size, int file, off_t offset) {
  const size_t start = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(heap);
  if (start >= kResidentBytes) return false;
  if (size > kResidentBytes - start ||
      ::pread(file, address, size, offset) != static_cast<ssize_t>(size)) {
    mapped_from = std::min(mapped_from, start);
    return false;
  }
  used = std::max(used, start + size);
  return true;
}

bool clear_heap() {
  char* const rest = heap + mapped_from;
  if (map(rest, kHeapBytes - mapped_from, kReadWrite, kInPlace | MAP_ANONYMOUS, -1, 0) != rest)
    return false;
  std::memset(heap, 0, std::min(used, mapped_from));
  used = 0;
  mapped_from = kResidentBytes;
  return true;
}

}  // namespace

bool set_up_pch_heap(const NvrtcLibrary& nvrtc) {
  return nvrtc.symbol("nvrtcSetPCHHeapSize") != nullptr &&
         nvrtc.invoke("nvrtcSetPCHHeapSize", kHeapBytes) == kNvrtcSuccess;
}

__attribute__((visibility("default"))) void* own_mmap(void* address, size_t size, int protection,
                                                      int flags, int file,
                                                      off_t offset) __asm__("mmap");

void* own_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (heap != nullptr && protection == kReadWrite) {
    if (flags == kInPlace && read_block(address, size, file, offset)) return address;
    const bool whole = address == heap && size == kHeapBytes;
    if (whole && flags == (kInPlace | MAP_ANONYMOUS) && clear_heap()) return address;
  }
  void* const result = map(address, size, protection, flags, file, offset);
  if (heap == nullptr && size == kHeapBytes && result != MAP_FAILED) {
    heap = static_cast<char*>(result);
    ::madvise(heap, kResidentBytes, MADV_HUGEPAGE);
  }
  return result;
}

}  // namespace kiln::worker
