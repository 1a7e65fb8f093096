// `kiln run`: starts a program with the drop-in and the Python hook, and a relay for its compiles.
#include "client/run/run.h"

#include <absl/cleanup/cleanup.h>
#include <sys/wait.h>

#include "client/console/print.h"
#include "client/recording/recording.h"
#include "client/run/environment.h"
#include "client/run/explain/explainer.h"
#include "client/run/relay_process.h"
#include "client/run/report.h"
#include "client/sdk/cpp/endpoint.h"
#include "client/tools/list.h"

namespace kiln::cli {

#define KILN_DECLARE_INTERCEPTOR(tool) \
  std::unique_ptr<Interceptor> make_##tool##_interceptor(Session&);
KILN_TOOLS_WITH_INTERCEPTOR(KILN_DECLARE_INTERCEPTOR)

namespace {

void check_flags(const RunFlags& flags, const std::vector<Tool>& tools) {
  if (flags.command.empty()) throw UsageError("say what to run: kiln run -- python train.py");
  std::vector<std::string> names;
  std::ranges::transform(tools, std::back_inserter(names), &Tool::name);
  const auto check_name = [&](const char* flag, const std::string& name) {
    if (names.empty() || has(names, name)) return;
    throw UsageError(fmt::format("{}: '{}' is not a tool; the tools are {}", flag, printable(name),
                                 join(names, ", ")));
  };
  for (const std::string& name : flags.tools) check_name("--tools", name);
  for (const std::string& name : flags.require_hit) {
    if (name == "all") continue;
    check_name("--require-hit", name);
    if (!flags.serves(name))
      throw UsageError("--require-hit names " + name + ", but --tools does not");
  }
  // The file is written at the end, when a mistake would have cost the whole run.
  if (flags.trace.empty()) return;
  if (fs::is_directory(flags.trace)) throw UsageError("--trace names a folder, and not a file");
  if (!fs::exists(flags.trace)) const FileWriter trial(flags.trace);
}

// Starts the relay, and gives the command the environment that leads to it.
void start_relay(Session& session, std::vector<Tool> tools, const fs::path& scratch,
                 Command& command, std::optional<RelayProcess>& relay) {
  Interceptors interceptors;
#define KILN_ADD_INTERCEPTOR(tool) interceptors[#tool] = make_##tool##_interceptor(session);
  KILN_TOOLS_WITH_INTERCEPTOR(KILN_ADD_INTERCEPTOR)
  std::vector<fs::path> preloads;
  for (const auto& each : interceptors)
    std::ranges::move(each.second->preloads(), std::back_inserter(preloads));
  std::map<std::string, std::string> variables;
  if (session.flags().explain) {
    auto explainer = std::make_unique<explaining::Explainer>(session, scratch);
    variables = explainer->variables();
    interceptors[tools.emplace_back(Tool{"explain"}).name] = std::move(explainer);
  }
  const fs::path socket = scratch / "relay.sock";
  std::vector<std::string> hooked =
      environment_with_hooks(session, tools, socket, preloads, variables);
  relay.emplace(session, tools, interceptors, socket);
  command.environment = std::move(hooked);
}

// Returns a wait status, having removed all that it made.
int run_to_end(const Common& common, const RunFlags& flags, const std::vector<Tool>& tools) {
  Supervisor supervisor;
  Command command{flags.command, environment_without({})};
  fs::path scratch;
  EventLog events;
  Session session(common, flags, events);
  std::optional<RelayProcess> relay;
  const absl::Cleanup remove_scratch = [&] {
    if (scratch.empty() || (relay && relay->stays())) return;
    relay.reset();
    std::error_code ignored;
    fs::remove_all(scratch, ignored);
  };
  try {
    check_transport_security(common.client);
    scratch = make_private_folder();
    if (common.json || flags.summary || flags.verify || !flags.require_hit.empty() ||
        !flags.record.empty() || !flags.trace.empty()) {
      events = EventLog(scratch / "events");
    }
    if (!tools.empty()) start_relay(session, tools, scratch, command, relay);
  } catch (const std::runtime_error& problem) {
    print_error("kiln: running without Kiln: " + printable(problem.what()));
  }

  try {
    supervisor.start(command);
  } catch (const std::system_error& problem) {
    print_error("kiln: " + printable(problem.what()));
    return W_EXITCODE(problem.code() == std::errc::no_such_file_or_directory ? 127 : 126, 0);
  }
  const int status = supervisor.wait();

  const std::string problem = relay ? relay->finish(status != 0) : "";
  if (!problem.empty()) {
    print_error("kiln: " + problem);
    // Nobody counted what came after, and it must not pass for a run of hits.
    Event uncounted;
    uncounted.set_outcome(Event::FELL_BACK);
    uncounted.mutable_miss()->set_reason(v1::Miss::SERVICE_FAILED);
    uncounted.set_detail(problem);
    session.log(uncounted);
  }
  int verdict = report_run(common, flags, tools, events);
  // On a full disk, the log cannot even say that it is not whole.
  if (session.has_lost_events() && (flags.verify || !flags.require_hit.empty())) verdict = kRefused;
  return status != 0 ? status : W_EXITCODE(verdict, 0);
}

}  // namespace

int run(const Common& common, const RunFlags& flags) {
  std::vector<Tool> tools;
  try {
    tools = installed_tools();
  } catch (const std::runtime_error& problem) {
    print_error("kiln: running without Kiln: " + printable(problem.what()));
  }
  check_flags(flags, tools);
  if (!flags.record.empty()) Recorder::prepare(flags.record);
  const int status = run_to_end(common, flags, tools);
  return WIFSIGNALED(status) ? die_by(WTERMSIG(status)) : WEXITSTATUS(status);
}

}  // namespace kiln::cli
