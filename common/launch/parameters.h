// Finds the kinds of a kernel's parameters. A cubin records the size of each parameter, but not its
// type. PTX says whether a parameter is an integer, a floating-point number or a struct, and a
// mangled name says more. Any input is safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// The kinds of the parameters of some kernels, in the form in which the cache stores them. Each
// line has a symbol, a space and a letter for each parameter: i (integer or pointer), f (floating
// point), s (struct) or ? (not known).
using ParameterKinds = std::string;
// The name of the output in which a cache entry stores its ParameterKinds.
constexpr const char* kParameterKindsOutput = "parameter-kinds-1";

ParameterKinds parameter_kinds_in(std::string_view ptx);
ParameterKinds parameter_kinds_of(const v1::Artifact& artifact);

// Copies `kinds` to those parameters of the artifact's kernels whose kind is not yet known.
void add_parameter_kinds(std::string_view kinds, v1::Artifact& artifact);

// Returns the types in the last parameter list of a mangled name: "float" and "int const*" for
// `k(float, const int*)`, and also for `f<void(float, const int*)>()`. The result is empty for an
// extern "C" name.
std::vector<std::string> parameter_types(const std::string& symbol);

// Sets the kinds of the parameters that the kernel's mangled name shows to be pointers or built-in
// types.
void add_parameter_kinds_from_name(v1::Kernel& kernel);

}  // namespace kiln
