#include "client/relay/entry_relay.h"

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

void relay_entry(CallerEntries& entries, wire::Reader& request, int socket,
                 const std::stop_token& stop) {
  if (const std::string reason = request.text(); !reason.empty()) {
    entries.fall_back(reason);
    return send_outputs({}, socket);
  }
  const uint64_t mode = request.number();
  const std::string key = request.text();
  const std::string name = valid_utf8(request.text());
  const bool is_main = request.number() != 0;

  CallerEntries::Maybe found;
  CallerEntries::Maybe made;
  bool awaited = false;
  // Tells the hook of the miss, and waits for what it makes.
  const auto await_entry = [&] {
    awaited = true;
    send_outputs({}, socket);
    if (std::optional<wire::Reader> message = wire::Reader::receive(socket))
      made = read_entry(*message, name);
    return made;
  };
  // It counts before the reply, after which the program may end.
  try {
    if (mode == v1::EntryRequest::STORE) {
      entries.store(key, made.emplace(read_entry(request, name)), stop);
    } else {
      found = mode == v1::EntryRequest::LEASE ? entries.find_or_make(key, await_entry, stop)
                                              : entries.find(key, stop);
    }
    if (const CallerEntries::Maybe& entry = found ? found : made) {
      is_main ? entries.tally().count(!found, entry->seconds())
              : entries.tally().count_other(!found, entry->seconds());
    }
  } catch (const wire::Broken&) {
    throw;
  } catch (const std::runtime_error& problem) {
    if (stop.stop_requested()) return;
    entries.say_why_not_served(problem.what());
    if (mode == v1::EntryRequest::LEASE && !awaited) await_entry();
    if (made) ++entries.tally().fall_backs;
  }
  send_outputs(found ? *found : v1::CallerEntry::default_instance(), socket);
}

}  // namespace kiln::cli
