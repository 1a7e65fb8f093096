// The events of one run, in a file that the relay appends to and that `kiln run` reads at the end.
// The events therefore survive a crash of the relay.
#pragma once

#include <functional>

#include "client/relay/event.pb.h"
#include "common/base/files.h"

namespace kiln::cli {

using events::Event;

class EventLog {
 public:
  // A log that keeps nothing, for a run that reports nothing.
  EventLog() = default;
  // Opens or creates the file. Throws std::system_error on failure.
  explicit EventLog(const fs::path& path);

  bool is_kept() const { return static_cast<bool>(file_); }
  // Thread-safe. Returns false if the event could not be written.
  bool add(const Event& event) const;
  // Calls `visit` for each event, in the order in which the events were added.
  void for_each(const std::function<void(const Event&)>& visit) const;

 private:
  Fd file_;
};

}  // namespace kiln::cli
