#pragma once

#include <cstdio>
#include <cstdlib>

// Aborts the process if `condition` is false. Use it for Kiln's own invariants, never to validate
// input. It is active in every build type, because continuing could store a wrong binary.
#define KILN_CHECK(condition)                                                              \
  do {                                                                                     \
    if (condition) break;                                                                  \
    std::fprintf(stderr, "%s:%d: broken invariant: %s\n", __FILE__, __LINE__, #condition); \
    std::abort();                                                                          \
  } while (false)
