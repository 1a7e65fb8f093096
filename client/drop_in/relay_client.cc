#include "client/drop_in/relay_client.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "client/drop_in/relay_protocol.h"

namespace kiln::dropin {
namespace {

// The variables that some release reads, and that change its output or are not known not to. The
// daemon's workers have none of them. A test watches getenv for any that is new.
constexpr const char* kNvrtcVariables[] = {"NV_NVVM_VERSION",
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

// A program may clear its environment, as tests do.
const char* relay_socket() {
  static const char* const path =
      std::getenv(kRelayVariable) != nullptr ? ::strdup(std::getenv(kRelayVariable)) : "";
  return path;
}

[[gnu::constructor]] void note_relay_socket() { relay_socket(); }

}  // namespace

std::optional<NvrtcOutput> compile_through_relay(const Binding& real, NvrtcCall call,
                                                 std::string reason_not_to) {
  for (const char* name : kNvrtcVariables) {
    if (reason_not_to.empty() && std::getenv(name) != nullptr)
      reason_not_to = std::string(name) + " is set, and may change what NVRTC makes";
  }
  try {
    const Fd relay = wire::connect_to(relay_socket());
    if (!relay) throw wire::Broken("no relay");
    // As NVRTC does, this prefers $PWD where that names the same folder.
    const std::unique_ptr<char, void (*)(void*)> folder(::get_current_dir_name(), &std::free);
    call.working_directory = folder ? folder.get() : "";
    wire::Writer request;
    request.text(reason_not_to);
    if (reason_not_to.empty()) write_call(request.text(real.library).text(real.headers), call);
    request.send(relay.get());
    wire::Reader reply = wire::Reader::expect_soon(relay.get());
    if (reply.number() != 0) return read_output(reply);
  } catch (const wire::Broken&) {
    static std::atomic<bool> said = false;
    if (!said.exchange(true)) {
      std::fputs(
          "kiln: compiling with the real NVRTC: `kiln run` is not there to relay to the daemon\n",
          stderr);
    }
  }
  return std::nullopt;
}

}  // namespace kiln::dropin
