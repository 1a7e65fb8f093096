// Whatever a program sends to the relay, the call ends with no crash and no hang.
#include <sys/socket.h>

#include "client/relay/get_and_put.h"

namespace {

using kiln::protocol::Message;

// As text, a line is "TAG=VALUE", a line "-" starts the next message, and "#" starts the next call.
// The fuzzer gets much further with that than with the real encoding.
void send_call(std::string_view text, int socket) {
  Message message;
  for (const std::string_view line : kiln::split(text, '\n')) {
    const size_t equals = std::min(line.find('='), line.size() - 1);
    if (line == "-") {
      std::exchange(message, {}).send(socket);
    } else {
      message.add(std::string(line.substr(0, equals)), std::string(line.substr(equals + 1)));
    }
  }
  message.send(socket);
  ::shutdown(socket, SHUT_WR);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln;
  // More could fill a socket's buffer, which nobody here empties.
  constexpr size_t kMaxBytes = 2000;
  constexpr int kMaxMessages = 20;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    Message::parse(wire::Reader(std::string(input))).number("lease");
  } catch (const wire::Broken&) {
    // Most inputs are not in the real encoding.
  }
  if (size > kMaxBytes || std::ranges::count(input, '-') > kMaxMessages) return 0;

  const cli::Common common;
  const cli::RunFlags flags{.verify = size % 2 == 0};
  const cli::EventLog events;
  const cli::Tool tool{"toy"};
  cli::Session session(common, flags, events);
  for (const std::string_view text : split(input, '#')) {
    const auto [program, relay] = wire::socket_pair();
    send_call(text, program.get());
    try {
      const Message first = Message::receive(relay.get()).value();
      cli::Call call(session, tool, 0, {});
      call.set_name(first.text("name"));
      cli::serve_get_or_put(call, first, relay.get());
    } catch (const wire::Broken&) {
      // The relay closes such a connection.
    }
  }
  return 0;
}
