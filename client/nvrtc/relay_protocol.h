// What the drop-in and `kiln run` say to each other, in wire messages, one connection a compile.
//   drop-in: a reason why it must use the real library; or "" and the call
//   relay:   0 if the real library must do the work; or 1 and the output
#pragma once

namespace kiln::dropin {

// The variables through which `kiln run` sets the drop-in up.
constexpr const char* kRelayVariable = "KILN_RELAY";
constexpr const char* kRealLibraryVariable = "KILN_REAL_NVRTC";
constexpr const char* kBuiltinsVariable = "KILN_REAL_BUILTINS";

// A link to the real library beside the drop-in, for programs that clear their environment.
constexpr const char* kRealLibraryLink = "kiln-real-nvrtc";

}  // namespace kiln::dropin
