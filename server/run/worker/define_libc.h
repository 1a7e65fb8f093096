// Defines a libc function for the whole process, the loaded library included.
#pragma once

// The asm label gives the function libc's symbol name, without clashing with the declaration in
// libc's headers.
#define KILN_DEFINE_LIBC(symbol, result, parameters, value)                               \
  __attribute__((visibility("default"))) result own_##symbol parameters __asm__(#symbol); \
  result own_##symbol parameters { return value; }
