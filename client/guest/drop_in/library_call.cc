#include "client/guest/drop_in/relay_client.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "client/guest/drop_in/relay_protocol.h"

namespace kiln::dropin {
namespace {

// The variables that some release reads, and that change its output or are not known not to. The
// daemon's workers have none of them. A test watches getenv for any that is new.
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

const char* copy_of_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? ::strdup(value) : "";
}

// A program may clear its environment, as tests do.
struct Settings {
  const char* relay_socket = copy_of_variable(kRelayVariable);
  const char* hooks = copy_of_variable(kHooksVariable);
};

const Settings& settings() {
  static const Settings at_start;
  return at_start;
}

[[gnu::constructor]] void note_settings() { settings(); }

}  // namespace

bool is_hooked(std::string_view tool) {
  return std::string_view(settings().hooks).find(tool) != std::string_view::npos;
}

void with_relay(const char* label, const std::function<void(int)>& talk) {
  try {
    const Fd relay = wire::connect_to(settings().relay_socket);
    if (!relay) throw wire::Broken("no relay");
    talk(relay.get());
  } catch (const wire::Broken&) {
    static std::atomic<bool> said = false;
    if (!said.exchange(true)) {
      std::fprintf(
          stderr,
          "kiln: compiling with the real %s: `kiln run` is not there to relay to the daemon\n",
          label);
    }
  }
}

std::optional<wire::Reader> ask_relay(const Binding& real, std::string reason_not_to,
                                      const std::function<void(wire::Writer&)>& write_call) {
  const Api& api = *real.api;
  for (const char* name : kCompilerVariables) {
    if (reason_not_to.empty() && std::getenv(name) != nullptr)
      reason_not_to = std::string(name) + " is set, and may change what " + api.label + " makes";
  }
  std::optional<wire::Reader> output;
  with_relay(api.label, [&](int relay) {
    wire::Writer request;
    request.text(api.tool).text(reason_not_to);
    if (reason_not_to.empty()) write_call(request.text(real.library).text(real.headers));
    request.send(relay);
    wire::Reader reply = wire::Reader::spin_and_expect(relay);
    if (reply.number() != 0) output = std::move(reply);
  });
  return output;
}

std::string working_directory() {
  const std::unique_ptr<char, void (*)(void*)> folder(::get_current_dir_name(), &std::free);
  return folder ? folder.get() : "";
}

}  // namespace kiln::dropin
