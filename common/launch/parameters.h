// A cubin records the size of each parameter of a kernel, but not its type. PTX says whether it is
// an integer, a floating-point number or a struct, and a mangled name says more. Safe on any text.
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
// The name of an entry's output that has them.
constexpr const char* kParameterKindsOutput = "parameter-kinds-1";

ParameterKinds parameter_kinds_in(std::string_view ptx);
ParameterKinds parameter_kinds_of(const v1::Artifact& artifact);

// Sets the kinds that the artifact's kernels do not have yet.
void add_parameter_kinds(std::string_view kinds, v1::Artifact& artifact);

// The types in the last list of parameters in a mangled name: "float" and "int const*" for
// `k(float, const int*)`, and also for `f<void(float, const int*)>()`. None for an extern "C" name.
std::vector<std::string> parameter_types(const std::string& symbol);

// Sets the kinds that the kernel's mangled name gives: those of pointers and built-in types.
void add_parameter_kinds_from_name(v1::Kernel& kernel);

}  // namespace kiln
