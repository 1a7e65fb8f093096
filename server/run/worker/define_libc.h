// Defines a libc function for the whole process, the loaded library included.
#pragma once

// The label gives libc's name without clashing with how its headers declare that name.
#define KILN_DEFINE_LIBC(symbol, result, parameters, value)                               \
  __attribute__((visibility("default"))) result own_##symbol parameters __asm__(#symbol); \
  result own_##symbol parameters { return value; }
