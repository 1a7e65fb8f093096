#pragma once

#include <cstdio>
#include <cstdlib>

// For Kiln's own invariants, never for input. It holds in every build, since going on could store a
// wrong binary.
#define KILN_CHECK(condition)                                                              \
  do {                                                                                     \
    if (condition) break;                                                                  \
    std::fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition); \
    std::abort();                                                                          \
  } while (false)
