// What the drop-in and `kiln run` say to each other, in wire messages, one connection a request.
//   drop-in: the tool, and a reason why it must use the real library; or the tool, "", that
//            library's path, its first bytes and the tool's own call
//   relay:   0 if the real library must do the work; or 1 and the tool's own output
#pragma once

namespace kiln::dropin {

// Holds the path of the relay's socket.
constexpr const char* kRelayVariable = "KILN_RELAY";
// Lists the tools that run in the caller and are served.
constexpr const char* kHooksVariable = "KILN_HOOKS";
// Holds --base-dir as an absolute path, or nothing.
constexpr const char* kBaseDirVariable = "KILN_BASE_DIR";

}  // namespace kiln::dropin
