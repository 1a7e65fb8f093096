// Replaces glibc's allocator by mimalloc, which speeds up small compiles. The functions are defined
// here, since not every build of mimalloc defines libc's names.
#include <mimalloc.h>

#include "server/run/worker/define_libc.h"

namespace kiln::worker {

KILN_DEFINE_LIBC(malloc, void*, (size_t size), mi_malloc(size))
KILN_DEFINE_LIBC(calloc, void*, (size_t count, size_t size), mi_calloc(count, size))
KILN_DEFINE_LIBC(realloc, void*, (void* block, size_t size), mi_realloc(block, size))
KILN_DEFINE_LIBC(free, void, (void* block), mi_free(block))
KILN_DEFINE_LIBC(memalign, void*, (size_t alignment, size_t size), mi_memalign(alignment, size))
KILN_DEFINE_LIBC(aligned_alloc, void*, (size_t alignment, size_t size),
                 mi_aligned_alloc(alignment, size))
KILN_DEFINE_LIBC(posix_memalign, int, (void** block, size_t alignment, size_t size),
                 mi_posix_memalign(block, alignment, size))
KILN_DEFINE_LIBC(malloc_usable_size, size_t, (void* block), mi_usable_size(block))

}  // namespace kiln::worker
