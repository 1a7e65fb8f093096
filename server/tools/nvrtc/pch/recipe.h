// How a call is rewritten to build or to use a precompiled header. Pure functions.
//
// NVRTC refuses a PCH if any -D differs, which would defeat every sweep. So a macro can be
// "moved": on the command line it becomes a tripwire, whose expansion is an error, and it gets its
// real value after the prefix. If the prefix compiles with the tripwire, it never used the value.
#pragma once

#include <map>
#include <set>

#include "common/nvrtc/call.h"
#include "server/tools/nvrtc/pch/prefixes.h"

namespace kiln {

// An in-memory header of Kiln's own.
constexpr const char* kLastPrecompiledHeader = "__kiln_last_precompiled.h";

using Macros = std::map<std::string, std::string>;
using MacroNames = std::set<std::string>;

// The object-like macros that the options define once, as plain names, numbers and operators.
Macros movable_macros(const std::vector<std::string>& options);

// A digest of all that a prefix's PCH depends on, but for files and the movable macros' values.
std::string pch_context(const NvrtcCall& call, const Macros& movable);

// Compiles the prefix alone and stops before the back end, with an error of its own.
NvrtcCall prefix_call(const NvrtcCall& call, const IncludePrefix& prefix, const MacroNames& moved,
                      bool create);
// What else the compiler had to say, or "". A PCH does not repeat warnings.
std::string complaint_about_prefix(const NvrtcOutput& output);

NvrtcCall call_with_pch(const NvrtcCall& call, const IncludePrefix& prefix,
                        const MacroNames& moved);
// Why the plain call might have given something else, log included, or "".
std::string_view why_not_as_plain(const NvrtcOutput& output);

}  // namespace kiln
