// The inputs that a host compiler takes from the machine, other than the content of whole files:
// the processor's features, and the exports of shared libraries.
#pragma once

#include "client/traced/invocation.h"

namespace kiln::traced {

inline constexpr std::array kNativeFlags = {"-march=native", "-mcpu=native", "-mtune=native"};

// Returns the options to which the compiler `driver` expands `flag`, one of kNativeFlags, on this
// machine. Throws std::runtime_error if the driver does not report them.
std::string resolve_native(const std::string& driver, std::string_view flag,
                           const Invocation& invocation);

// Returns a digest of the parts of a shared library that a linker reads, or nullopt if the file is
// not a shared library. Those parts are a small share of PyTorch's libraries, which each new
// machine would take seconds to read whole.
std::optional<std::string> digest_of_exports(const std::string& path);

}  // namespace kiln::traced
