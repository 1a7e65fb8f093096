// Rewrites an NVRTC call so that it builds or uses a precompiled header (PCH). The functions are
// pure.
//
// NVRTC refuses a PCH if any -D differs, which would defeat every sweep. So a macro can be "moved":
// on the command line it becomes a tripwire, whose expansion is an error, and it gets its real
// value after the prefix. If the prefix compiles with the tripwire, it never used the value.
#pragma once

#include <map>
#include <set>

#include "common/nvrtc/call.h"
#include "server/tools/nvrtc/pch/prefixes.h"

namespace kiln {

// The names of two in-memory headers that Kiln adds. The first ends the precompiled part. The
// second holds a prefix, and lies beside the source, so that its includes are looked for in the
// same places.
constexpr const char* kLastPrecompiledHeader = "__kiln_last_precompiled.h";
std::string prefix_header_of(const NvrtcCall& call);

using Macros = std::map<std::string, std::string>;
using MacroNames = std::set<std::string>;

// Returns the macros that can be moved: the object-like macros that the options define exactly
// once, with a value that has only plain names, numbers and operators.
Macros movable_macros(const std::vector<std::string>& options);

// Returns a digest of everything that a given prefix's PCH depends on, except for files and the
// values of the movable macros.
std::string pch_context(const NvrtcCall& call, const Macros& movable);

// Returns the prefixes of the call's source that can be precompiled, shortest first.
std::vector<IncludePrefix> prefixes_of(const NvrtcCall& call);

// Both return a call that compiles the prefix alone, and that stops before the back end with the
// deliberate error kEndOfPrefix. prefix_call() builds the PCH if `create` is set, and otherwise
// uses it. plain_prefix_call() has no PCH, and leaves the prefix in the source.
NvrtcCall prefix_call(const NvrtcCall& call, const IncludePrefix& prefix, const MacroNames& moved,
                      bool create);
NvrtcCall plain_prefix_call(const NvrtcCall& call, const IncludePrefix& prefix,
                            const MacroNames& moved);

// Returns a call that compiles the whole source, using the PCH of `prefix`.
NvrtcCall call_with_pch(const NvrtcCall& call, const IncludePrefix& prefix,
                        const MacroNames& moved);

}  // namespace kiln
