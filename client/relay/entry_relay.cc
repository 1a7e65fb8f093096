#include "client/relay/entry_relay.h"

#include "client/warm/recorded_entries.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

v1::CallerEntry read_entry(wire::Reader& message, const std::string& name) {
  v1::CallerEntry entry;
  entry.set_name(name);
  entry.set_seconds(static_cast<double>(message.number()) / 1e6);
  for (uint64_t left = message.number(); left > 0; --left) {
    const std::string output = valid_utf8(message.text());
    (*entry.mutable_outputs())[output] = message.text();
  }
  return entry;
}

void send_outputs(const v1::CallerEntry& entry, int socket) {
  wire::Writer reply;
  reply.number(entry.outputs().size());
  for (const auto& output : entry.outputs()) reply.text(output.first).text(output.second);
  reply.send(socket);
}

}  // namespace

struct EntryRelay::Exchange {
  // Tells the hook of the miss, and waits for what it makes.
  void await_entry() {
    if (std::exchange(awaited, true)) return;
    send_outputs({}, socket);
    if (std::optional<wire::Reader> message = wire::Reader::receive(socket))
      made = read_entry(*message, name);
  }

  int socket;
  uint64_t mode;
  v1::EntryKey key;
  std::string name;
  bool main = false;
  bool awaited = false;
  std::optional<v1::CallerEntry> found;
  std::optional<v1::CallerEntry> made;
};

void EntryRelay::serve(wire::Reader& request, int socket, const std::stop_token& stop) {
  if (const std::string reason = request.text(); !reason.empty()) {
    ++tally_.fall_backs;
    say_why_not_served(reason);
    return send_outputs({}, socket);
  }
  Exchange exchange{.socket = socket, .mode = request.number()};
  exchange.key.set_tool(std::string(names_.tool));
  exchange.key.set_key(request.text());
  exchange.name = valid_utf8(request.text());
  exchange.main = request.number() != 0;
  if (exchange.mode == v1::EntryRequest::STORE) exchange.made = read_entry(request, exchange.name);

  bool fell_back = false;
  try {
    ask_daemon(exchange, stop);
  } catch (const wire::Broken&) {
    throw;
  } catch (const std::runtime_error& problem) {
    if (stop.stop_requested()) return;
    fell_back = true;
    say_why_not_served(problem.what());
    if (exchange.mode == v1::EntryRequest::LEASE) exchange.await_entry();
  }
  // Before the reply, after which the program may end.
  count_and_record(exchange, fell_back);
  send_outputs(exchange.found ? *exchange.found : v1::CallerEntry::default_instance(), socket);
}

void EntryRelay::ask_daemon(Exchange& exchange, const std::stop_token& stop) {
  CallOptions call = session_.common().call;
  call.stop = stop;
  try {
    session_.call([&](Client& daemon) {
      if (exchange.mode == v1::EntryRequest::STORE)
        return daemon.store_entry(exchange.key, *exchange.made, false, call);
      const auto make = [&] { return exchange.await_entry(), exchange.made; };
      exchange.found = exchange.mode == v1::EntryRequest::LEASE
                           ? daemon.find_or_make_entry(exchange.key, make, call)
                           : daemon.find_entry(exchange.key, call);
    });
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnimplemented)
      throw std::runtime_error("the daemon is of release 1.0, which keeps no such entries");
    if (problem.code() != StatusCode::kPermissionDenied) throw;
    session_.say_once(
        "kiln: what this program compiles itself is not stored: it lacks the writer role");
  }
}

void EntryRelay::count_and_record(const Exchange& exchange, bool fell_back) {
  const std::optional<v1::CallerEntry>& entry = exchange.found ? exchange.found : exchange.made;
  if (!entry) return;
  if (fell_back) {
    ++tally_.fall_backs;
  } else if (exchange.main) {
    tally_.count(!exchange.found, entry->seconds());
  } else {
    tally_.count_other(!exchange.found, entry->seconds());
  }
  session_.record([&] { record_entry(session_.flags().record, exchange.key, *entry); });
}

void EntryRelay::say_why_not_served(std::string_view reason) {
  session_.say_once(fmt::format("kiln: {} compiles by itself: {}", names_.label,
                                printable(replace_all(std::string(reason), "\n", " "))));
}

}  // namespace kiln::cli
