#include "client/guest/drop_in/library_call.h"

#include <cstdlib>

namespace kiln::dropin {
namespace {

// The variables that some release of the libraries reads, and that change its output or are not
// known to be harmless. The daemon's workers have none of them set. A test watches getenv for new
// variables.
constexpr const char* kCompilerVariables[] = {"NV_NVVM_VERSION",
                                              "LLVM_OVERRIDE_PRODUCER",
                                              "NVVM_IR_VER_CHK",
                                              "NVRTC_APPEND_FLAGS",
                                              "NVRTCWIZ",
                                              "EDG_BASE",
                                              "EDG_MODULES_PATH",
                                              "DUMP_KNOBS_TO_FILE",
                                              "CAN_FINALIZE_DEBUG",
                                              "FINALIZER_CUBIE",
                                              "FINALIZER_USE_LEGACY_ELF_BUILDER"};

}  // namespace

Answer ask_relay(const Binding& real, std::string refusal, guest::Message call) {
  const Api& api = *real.api;
  Answer answer;
  if (!guest::is_served(api.tool)) return answer;
  for (const char* name : kCompilerVariables) {
    if (refusal.empty() && std::getenv(name) != nullptr)
      refusal = std::string(name) + " is set, and may change what " + api.label + " makes";
  }
  call.add("type", refusal.empty() ? "call" : "event").add("tool", api.tool);
  call.add("library", real.library).add("headers", real.headers);
  if (!refusal.empty()) call.add("reason", "unsupported").add("detail", refusal);
  answer.connection = guest::with_relay(api.label, [&](int relay) {
    if (guest::Message reply = call.ask(relay); reply.has("output"))
      answer.reply = std::move(reply);
  });
  return answer;
}

}  // namespace kiln::dropin
