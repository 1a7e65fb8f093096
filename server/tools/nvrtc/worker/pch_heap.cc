#include "server/tools/nvrtc/worker/pch_heap.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "server/run/worker/define_libc.h"

namespace kiln::worker {
namespace {

// Address space only: pages are touched as a compile needs them. The odd size tells its mapping
// from the allocator's.
constexpr size_t kHeapBytes = size_t{1018} << 20U;
// What a busy worker keeps between compiles: room for CUB, which takes 300 MB on NVRTC 13.5. A
// precompiled header is read only into this part, and the rest of a larger one is mapped.
constexpr size_t kResidentBytes = size_t{384} << 20U;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kInPlace = MAP_PRIVATE | MAP_FIXED;

// The first touch of a huge page makes all of it resident.
constexpr size_t kLargestUsefulHugePage = size_t{2} << 20U;

int huge_page_advice = MADV_NOHUGEPAGE;
char* heap = nullptr;
// All is zeros from `used` on, and nothing is mapped from a file before `kept`.
size_t used = 0;
size_t kept = kResidentBytes;

// A stretch of the heap that holds a stretch of a file.
struct Copy {
  size_t begin = 0;
  size_t end = 0;
  // From a place in the heap to its place in the file.
  off_t shift = 0;
  dev_t device = 0;
  ino_t inode = 0;

  bool same_source(const Copy& other) const {
    return shift == other.shift && device == other.device && inode == other.inode;
  }
};

// What this compile has loaded, and what was read ahead for it and is still untouched.
Copy loaded;
Copy ahead;
// Open, so that no other file can take its inode.
Fd ahead_file;

void* map(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  const long result = ::syscall(SYS_mmap, address, size, protection, flags, file, offset);
  return reinterpret_cast<void*>(result);  // NOLINT(performance-no-int-to-ptr)
}

bool read_into_heap(const Copy& copy, int file) {
  const size_t size = copy.end - copy.begin;
  return ::pread(file, heap + copy.begin, size, static_cast<off_t>(copy.begin) + copy.shift) ==
         static_cast<ssize_t>(size);
}

// Stands for a private mapping of a precompiled header or of /dev/zero, if it can.
bool fill_block(void* address, size_t size, int file, off_t offset) {
  const size_t start = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(heap);
  if (start >= kHeapBytes || size > kHeapBytes - start) return false;
  const size_t stale = std::clamp(used, start, start + size) - start;
  used = std::max(used, start + size);
  struct stat status {};
  const bool known = ::fstat(file, &status) == 0;
  const Copy block{start, start + size, offset - static_cast<off_t>(start), status.st_dev,
                   status.st_ino};
  const bool is_there =
      block.same_source(ahead) && block.begin >= ahead.begin && block.end <= ahead.end;
  if (block.begin < ahead.end) ahead.begin = std::max(ahead.begin, block.end);

  if (known && S_ISCHR(status.st_mode)) {
    std::memset(address, 0, stale);
    return true;
  }
  if (known && block.end <= kResidentBytes && (is_there || read_into_heap(block, file))) {
    if (loaded.end == 0) loaded = block;
    if (block.same_source(loaded) && block.begin == loaded.end) loaded.end = block.end;
    return true;
  }
  kept = std::min(kept, start);
  return false;
}

// Stands for a fresh mapping of the whole heap, with which NVRTC ends a compile. It maps each
// block again before using it, so what is kept need not be cleared yet.
bool release_heap() {
  char* const rest = heap + kept;
  if (map(rest, kHeapBytes - kept, kReadWrite, kInPlace | MAP_ANONYMOUS, -1, 0) != rest)
    return false;
  ::madvise(rest, kHeapBytes - kept, huge_page_advice);
  used = std::min(used, kept);
  ahead = {};
  kept = kResidentBytes;
  return true;
}

void* map_or_fill(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (heap != nullptr && protection == kReadWrite) {
    if (flags == kInPlace && fill_block(address, size, file, offset)) return address;
    const bool whole = address == heap && size == kHeapBytes;
    if (whole && flags == (kInPlace | MAP_ANONYMOUS) && release_heap()) return address;
  }
  void* const result = map(address, size, protection, flags, file, offset);
  if (heap == nullptr && size == kHeapBytes && result != MAP_FAILED) {
    heap = static_cast<char*>(result);
    ::madvise(heap, kHeapBytes, huge_page_advice);
  }
  return result;
}

size_t huge_page_bytes() {
  // This program's own open() sees only a compile's files.
  const Fd file(::openat(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
                         O_RDONLY | O_CLOEXEC));
  char text[32] = {};
  if (file && ::read(file.get(), text, sizeof text - 1) > 0)
    return std::strtoull(text, nullptr, 10);
  // A huge page is what one page of 8-byte page table entries maps.
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  return page / 8 * page;
}

}  // namespace

void choose_huge_pages() {
  if (huge_page_bytes() <= kLargestUsefulHugePage) {
    huge_page_advice = MADV_HUGEPAGE;
  } else {
    // A kernel may give huge pages unasked, and the allocator may ask for them too.
    ::prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
  }
}

bool set_up_pch_heap(const NvrtcLibrary& nvrtc) {
  if (nvrtc.symbol("nvrtcSetPCHHeapSize") == nullptr) return false;
  rlimit space{};
  if (::getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < 4 * kHeapBytes)
    throw std::runtime_error("the limit on address space (ulimit -v) leaves no room for its heap");
  return nvrtc.invoke("nvrtcSetPCHHeapSize", kHeapBytes) == kNvrtcSuccess;
}

void read_pch_ahead(Fd file) {
  ahead = {};
  ahead_file.close();
  const Copy last = std::exchange(loaded, {});
  if (!file || last.end == 0) return;
  used = std::max(used, last.end);
  if (!read_into_heap(last, file.get())) return;
  ahead = last;
  ahead_file = std::move(file);
}

void give_back_pch_heap() {
  ahead_file.close();
  kept = 0;
  // What could not be mapped afresh would be taken for zeros.
  if (heap != nullptr && !release_heap()) ::_exit(1);
}

KILN_DEFINE_LIBC(mmap, void*,
                 (void* address, size_t size, int protection, int flags, int file, off_t offset),
                 map_or_fill(address, size, protection, flags, file, offset))

}  // namespace kiln::worker
