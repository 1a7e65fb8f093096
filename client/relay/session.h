// The state that all calls of one `kiln run` share: the client of the daemon, the event log, and
// the messages printed so far. It lives in the relay, which keeps gRPC, credentials and threads out
// of the program. Thread-safe.
#pragma once

#include <set>

#include "client/relay/cores.h"
#include "client/relay/event_log.h"
#include "client/relay/flags.h"
#include "client/relay/miss_reporter.h"
#include "client/relay/program_paths.h"
#include "client/relay/progress.h"

namespace kiln::cli {

class Session {
 public:
  // The arguments must outlive the Session. No thread is started until the daemon is called.
  Session(const Common& common, const RunFlags& flags, const EventLog& events)
      : common_(common), flags_(flags), events_(events), paths_(flags.base_dir) {}

  const Common& common() const { return common_; }
  const RunFlags& flags() const { return flags_; }
  const ProgramPaths& paths() const { return paths_; }
  Progress& progress() { return progress_; }
  Cores& cores() { return cores_; }
  double seconds_since_start() const { return seconds_since(start_); }

  // Calls `work` with the daemon's client, and returns its result. Once the daemon has been
  // unreachable, this throws a ServiceError immediately for a while, so that each compile does not
  // wait for the daemon again.
  auto call_daemon(const std::invocable<Client&> auto& work) try {
    return work(client());
  } catch (const ServiceError& problem) {
    throw noted(problem);
  }

  // Whether events are logged, which they are only if the run will report on them.
  bool keeps_events() const { return events_.is_kept(); }
  void log(const Event& event);
  // Adds a call's event to the daemon's metrics, as MissReporter::report does.
  void report(const Event& event) { reporter_.report(event); }
  bool has_lost_events() const { return has_lost_events_; }
  // Calls `save` if there is a recording. A failure is reported, and does not harm the program.
  void record(const std::function<void()>& save);
  // Prints a line unless it has been printed before. After ten different lines, it says that there
  // are more, and prints no others.
  void say_once(const std::string& line);
  // Notes a hit on the key, and returns whether it is the first that this run has noted.
  bool is_first_hit(const std::string& key);

 private:
  Client& client();
  ServiceError noted(const ServiceError& problem);
  void send_report(const v1::ReportMissesRequest& request);

  const Common& common_;
  const RunFlags& flags_;
  const EventLog& events_;
  const ProgramPaths paths_;
  const Clock::time_point start_ = Clock::now();
  Progress progress_;
  Cores cores_;
  MissReporter reporter_{std::bind_front(&Session::send_report, this)};
  std::atomic<bool> has_recording_failed_ = false;
  std::atomic<bool> has_lost_events_ = false;
  Mutex mutex_;
  std::optional<Client> client_ KILN_GUARDED_BY(mutex_);
  std::set<std::string> said_ KILN_GUARDED_BY(mutex_);
  std::set<std::string> hit_keys_ KILN_GUARDED_BY(mutex_);
  Clock::time_point unreachable_until_ KILN_GUARDED_BY(mutex_);
  std::string unreachable_because_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::cli
