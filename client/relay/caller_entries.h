// The entries of one tool that runs in one of the program's processes: the daemon's, the
// recording's, and their count. Thread-safe. A call throws std::runtime_error if the daemon cannot
// serve it.
#pragma once

#include "client/relay/session.h"

namespace kiln::cli {

class CallerEntries {
 public:
  using Maybe = std::optional<v1::CallerEntry>;

  // `tool` is an index into kCallerTools. `process` is the one that asks, and that compiles.
  CallerEntries(Session& session, size_t tool, pid_t process)
      : session_(session),
        process_(process),
        names_(kCallerTools.at(tool)),
        tally_(session.tally().callers.at(tool)) {}

  Maybe find(const std::string& key, const std::stop_token& stop);
  // After a miss, calls `make` once, under the lease, and stores what it returns. The lease
  // lasts for as long as the process makes progress.
  Maybe find_or_make(const std::string& key, const std::function<Maybe()>& make,
                     const std::stop_token& stop);
  void store(const std::string& key, const v1::CallerEntry& entry, const std::stop_token& stop);

  ToolTally& tally() const { return tally_; }
  const ProgramPaths& paths() const { return session_.paths(); }
  // Counts it, and says the reason once.
  void fall_back(std::string_view reason);
  void say_why_not_served(std::string_view reason);

 private:
  using Call = std::function<void(Client&, const v1::EntryKey&, const CallOptions&)>;

  v1::EntryKey entry_key(const std::string& key) const;
  void ask_daemon(const std::string& key, const std::stop_token& stop, const Call& call);
  void record(const std::string& key, const v1::CallerEntry& entry);

  Session& session_;
  const pid_t process_;
  const CallerToolName names_;
  ToolTally& tally_;
};

}  // namespace kiln::cli
