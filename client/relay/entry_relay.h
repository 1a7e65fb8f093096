// The other end of the Python hook: finds and stores what a program's own compilers make.
// Thread-safe. In wire messages, on one connection for each entry:
//   hook:  the tool, and why it cannot be served; or the tool, "", an EntryRequest::Mode, the key,
//          a name, whether it counts as a compile, and with STORE the entry
//   relay: the outputs, of which there are none but for a hit
//   hook:  after a miss with LEASE, the entry; or it closes the connection, which ends the lease
//   relay: no outputs, once it has stored that
// An entry is the microseconds that it took and its outputs: their number, then each name and
// bytes.
#pragma once

#include "client/relay/session.h"
#include "common/ipc/wire.h"

namespace kiln::cli {

class EntryRelay {
 public:
  // `tool` is an index into kCallerTools.
  EntryRelay(Session& session, size_t tool)
      : session_(session),
        names_(kCallerTools.at(tool)),
        tally_(session.tally().callers.at(tool)) {}

  // Throws wire::Broken if the process has gone.
  void serve(wire::Reader& request, int socket, const std::stop_token& stop);

 private:
  struct Exchange;

  void ask_daemon(Exchange& exchange, const std::stop_token& stop);
  void count_and_record(const Exchange& exchange, bool fell_back);
  void say_why_not_served(std::string_view reason);

  Session& session_;
  const CallerToolName names_;
  ToolTally& tally_;
};

}  // namespace kiln::cli
