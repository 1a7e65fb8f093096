#include "client/guest/connection.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace kiln::guest {
namespace {

const char* copy_of_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? ::strdup(value) : "";
}

// The variables are read when the library is loaded, since a program may clear its environment.
struct Settings {
  const char* relay_socket = copy_of_variable(protocol::kRelayVariable);
  const char* hooks = copy_of_variable(protocol::kHooksVariable);
  const char* emulated_name = copy_of_variable(protocol::kEmulatedNameVariable);
};

const Settings& settings() {
  static const Settings at_start;
  return at_start;
}

[[gnu::constructor]] void note_settings() { settings(); }

}  // namespace

bool is_served(std::string_view tool) {
  for (std::string_view rest = settings().hooks; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    if (name == tool) return true;
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
  }
  return false;
}

std::string_view emulated_gpu_name() { return settings().emulated_name; }

Message ask_emulator(const char* question, Message fields) {
  fields.add("type", "call").add("tool", protocol::kEmulatorTool).add("question", question);
  Message reply;
  with_relay("--as", [&](int relay) { reply = fields.ask(relay); });
  return reply;
}

Message request(const char* type, const char* tool) {
  return Message().add("type", type).add("tool", tool);
}

Fd with_relay(const char* label, const std::function<void(int)>& talk) {
  try {
    Fd relay = wire::connect_to(settings().relay_socket);
    if (!relay) throw wire::Broken("no relay");
    talk(relay.get());
    return relay;
  } catch (const wire::Broken&) {
    static std::atomic<bool> has_warned = false;
    if (!has_warned.exchange(true)) {
      std::fprintf(stderr, "kiln: %s is not served: the relay of `kiln run` cannot be reached\n",
                   label);
    }
    return {};
  }
}

std::string working_directory() {
  const std::unique_ptr<char, void (*)(void*)> folder(::get_current_dir_name(), &std::free);
  return folder ? folder.get() : "";
}

}  // namespace kiln::guest
