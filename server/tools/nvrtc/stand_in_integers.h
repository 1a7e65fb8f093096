// Generates the stand-in headers' text for the integer types of <stdint.h>, as glibc has them.
// Under NVRTC, NVIDIA's headers declare them otherwise: `int64_t` is `long long`, and
// `int_fast32_t` has 4 bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The stand-in header that declares the types. Any stand-in header that would bring in libcu++'s
// integer types includes this header first.
constexpr std::string_view kIntegersHeader = "bits/kiln_integers.h";

// The text of kIntegersHeader. It has an #error if NVIDIA's types are already declared.
// `if_libcudacxx` is the #if under which libcu++ can be included.
std::string integer_types(std::string_view if_libcudacxx);
// Returns the text for <limits.h> that redefines LONG_MAX and the like, since libcu++ gives some of
// these macros the wrong type.
std::string limits_of_longs();
// Returns the text for <cstdint> that declares the types in namespace std.
std::string integer_types_in_std();
// Returns the text for <inttypes.h> that defines PRId64 and the like.
std::string integer_formats();

// Returns the name and a wrapper's text for each of NVIDIA's headers that declares the types, or
// that includes such a header from its own folder. The wrapper gives the header glibc's types, and
// must come before it in the include path.
std::vector<std::pair<std::string, std::string>> wrappers_of_nvidias_headers();

// Whether an error in this file means that NVIDIA's types and glibc's were both declared.
bool declares_integer_types(std::string_view file);

}  // namespace kiln
