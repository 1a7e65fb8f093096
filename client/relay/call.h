// Tracks one call of a tool from one of the program's processes. Whatever happens, the call ends in
// exactly one event, which the destructor logs and reports to the daemon. So reply to the process
// before destroying the Call. Not thread-safe.
#pragma once

#include "client/relay/session.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// What --verify found when it compared a served result with a fresh compile.
struct Comparison {
  // The parts that are wrong, such as "cubin".
  std::vector<std::string> differing;
  // Why some part could not be compared. It is empty if all parts were compared.
  std::string why_not_compared;
  // The entry to evict on a difference. Empty if the result is not in the cache.
  std::string entry_id;
};

class Call {
 public:
  // `stop` is requested when the process has gone.
  Call(Session& session, const Tool& tool, pid_t process, std::stop_token stop);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Session& session() const { return session_; }
  const Tool& tool() const { return tool_; }
  pid_t process() const { return event_.pid(); }
  const std::string& name() const { return event_.name(); }
  // Options for requests to the daemon. They cancel a request when the process has gone.
  const CallOptions& options() const { return options_; }

  // Sets the name by which the user knows the compile, such as "attention.cu".
  void set_name(std::string_view name, bool auxiliary = false);

  // These update the progress line. After either is called, a call that gets no outcome is logged
  // as interrupted.
  void begin_waiting(const std::string& holder);
  void begin_compiling();
  // Returns the time since `begin_compiling`, or 0 if that has not been called.
  double compile_seconds() const;

  // The methods from here to `dismiss` set the call's outcome. A later outcome replaces an earlier
  // outcome.
  void hit(double seconds_when_compiled);
  // Counts a hit or a compile, according to the result's origin.
  void answered_by_daemon(const v1::TargetResult& result, const std::string& entry_id);
  // Counts a compile. `question` names the entry, and asks for the reason for the miss. It is sent
  // to the daemon when the call ends, so that the program does not wait for the answer. `seconds`
  // is the time of any compile that ran before the call began.
  void compiled(v1::ExplainMissRequest question, double seconds = 0);
  // Counts a compile that missed for a reason that the daemon cannot know.
  void compiled(v1::Miss::Reason reason, std::string_view detail = "");
  // Counts a fall-back, and prints `detail` once per run unless the reason is SWITCHED_OFF. The
  // call goes on while the real compiler runs.
  void fall_back(v1::Miss::Reason reason, std::string_view detail);
  // Counts a fall-back whose reason is SERVICE_FAILED for a ServiceError, and otherwise
  // UNSUPPORTED. Does nothing if the process has gone.
  void fall_back(const std::exception& problem);
  // Leaves the call uncounted, since it asked for no compile after all.
  void dismiss() { end_as(Event::NONE); }
  bool has_fallen_back() const { return event_.outcome() == Event::FELL_BACK; }
  // Sets the reason for the miss of a compile that is or will be counted. It takes precedence over
  // the daemon's reason, except that a changed input takes precedence over NOT_STORED.
  void set_reason(v1::Miss::Reason reason, std::string_view detail = "");

  // Records the verdict of --verify. If the results differ, prints the difference and evicts the
  // entry. Returns true only if all parts were compared and were equal.
  bool report_comparison(const Comparison& comparison);

 private:
  void end_as(Event::Outcome outcome);
  void warn_of_storage(const std::string& warning);
  void explain_miss();
  std::string evict(const std::string& entry_id);

  Session& session_;
  const Tool& tool_;
  CallOptions options_;
  Event event_;
  std::optional<Clock::time_point> compile_start_;
  std::optional<v1::ExplainMissRequest> question_;
  bool has_waited_ = false;
};

}  // namespace kiln::cli
