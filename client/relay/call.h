// One call of a tool, from one of the program's processes. Whatever happens, it ends in exactly one
// event, which is logged and reported to the daemon when the Call is destroyed. So answer the
// process before that. For one thread at a time.
#pragma once

#include "client/relay/session.h"
#include "client/relay/tool.h"

namespace kiln::cli {

// What --verify found, when it held a served result against a fresh compile.
struct Comparison {
  // The parts that are wrong, such as "cubin".
  std::vector<std::string> differing;
  // Why some part could be neither passed nor failed. Empty if all parts were compared.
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
  // For calls of the daemon, which then end when the process has gone.
  const CallOptions& options() const { return options_; }

  // What the user calls the compile, such as "attention.cu".
  void set_name(std::string_view name, bool auxiliary = false);

  // These two show progress. From either of them on, a call with no outcome was interrupted.
  void begin_waiting(const std::string& holder);
  void begin_compiling();
  // The time since `begin_compiling`, or 0.
  double compile_seconds() const;

  // The outcomes. A later outcome replaces an earlier outcome.
  void hit(double seconds_when_compiled);
  // A hit or a compile, as the result's origin says.
  void answered_by_daemon(const v1::TargetResult& result, const std::string& entry_id);
  // `question` names the entry. The daemon is asked it when the call ends, so that the program does
  // not wait for the answer. `seconds` is for a compile that came before the call.
  void compiled(v1::ExplainMissRequest question, double seconds = 0);
  // For a reason that the daemon cannot know.
  void compiled(v1::Miss::Reason reason, std::string_view detail = "");
  // Prints `detail` once. The call goes on while the real compiler runs.
  void fall_back(v1::Miss::Reason reason, std::string_view detail);
  // Takes the reason from the type of the exception.
  void fall_back(const std::exception& problem);
  // The call asked for no compile after all.
  void dismiss() { end_as(Event::NONE); }
  bool has_fallen_back() const { return event_.outcome() == Event::FELL_BACK; }
  // Adds a reason that outweighs the daemon's answer, to a compile that is or will be counted.
  void set_reason(v1::Miss::Reason reason, std::string_view detail = "");

  // Counts it. A difference is printed, and its entry is evicted. Returns whether the result
  // passed.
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
