// The integer types of <stdint.h>, as glibc has them. Under NVRTC, NVIDIA's headers declare them
// otherwise: `int64_t` is `long long`, and `int_fast32_t` has 4 bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The stand-in that declares the types. Any stand-in that would bring libcu++'s includes it first.
constexpr std::string_view kIntegersHeader = "bits/kiln_integers.h";

// The text of kIntegersHeader. It has an #error if NVIDIA's types are already declared.
// `if_libcudacxx` is the #if under which libcu++ can be included.
std::string integer_types(std::string_view if_libcudacxx);
// For <limits.h>: libcu++ gives some of these macros the wrong type.
std::string limits_of_longs();
// For <cstdint>.
std::string integer_types_in_std();
// For <inttypes.h>.
std::string integer_formats();

// NVIDIA's headers that declare the types, or that include such a header from their own folder.
// Each comes with the text of a wrapper, which must be found first, and gives it glibc's types.
std::vector<std::pair<std::string, std::string>> wrappers_of_nvidias_headers();

// Whether an error in this file means that NVIDIA's types and glibc's were both declared.
bool declares_integer_types(std::string_view file);

}  // namespace kiln
