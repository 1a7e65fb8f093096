// What a host compiler takes from the machine, beside the content of whole files.
#pragma once

#include "client/traced/invocation.h"

namespace kiln::traced {

inline constexpr std::array kNativeFlags = {"-march=native", "-mcpu=native", "-mtune=native"};

// What a compiler's driver makes of one of those flags on this machine. Throws std::runtime_error
// if it does not say.
std::string resolve_native(const std::string& driver, std::string_view flag,
                           const Invocation& invocation);

// A digest of all that a linker reads of a shared library. That is a small part of PyTorch's
// libraries, which would take each new machine seconds to read whole. Nothing for any other file.
std::optional<std::string> digest_of_exports(const std::string& path);

}  // namespace kiln::traced
