// Finding kernels and constants by the names that people use.
#pragma once

#include <string>
#include <string_view>

#include "kiln/v1/kernel.pb.h"

namespace kiln {

// Returns the demangled name without its return type and parameters: "k<8>" for "_Z1kILi8EEvPf". A
// plain C name is returned unchanged.
std::string display_name(const std::string& symbol);

// Returns whether `pattern` matches the kernel's symbol or display name. The display name also
// matches without its namespaces or its template arguments. `pattern` may have shell wildcards.
bool matches_kernel(const std::string& pattern, const v1::Kernel& kernel);

// These look up a kernel or a constant by its symbol, name expression or display name. For a
// kernel, an empty name means the artifact's only kernel. On failure, both throw a Refusal that
// lists the available names.
const v1::Kernel& find_kernel(const v1::Artifact& artifact, const std::string& name);
int64_t find_constant(const v1::Artifact& artifact, const std::string& name);

// Adds the fix for a kernel that is missing because it is a template that was never instantiated.
void add_instantiation_fix(v1::Error& error, const std::string& name);

}  // namespace kiln
