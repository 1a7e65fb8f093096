// `kiln run`: starts a program with the drop-in and the Python hook, and a relay for its compiles.
#include "client/run/run.h"

#include <absl/cleanup/cleanup.h>
#include <sys/wait.h>

#include "client/console/print.h"
#include "client/recording/recording.h"
#include "client/run/emulate/emulator.h"
#include "client/run/emulate/report.h"
#include "client/run/emulate/variables.h"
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

bool is_inside_emulation() { return !environment(protocol::kEmulatedNameVariable).empty(); }

void check_flags(const RunFlags& flags, const std::vector<Tool>& tools) {
  if (flags.command.empty()) throw UsageError("say what to run: kiln run -- python train.py");
  if (!flags.as_gpu.empty() && is_inside_emulation())
    throw UsageError("--as cannot be used inside another kiln run --as");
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
  // These files are written at the end, when a mistake would have cost the whole run.
  for (const auto& [flag, path] :
       {std::pair{"--trace", flags.trace}, {"--markdown", flags.markdown}}) {
    if (fs::is_directory(path))
      throw UsageError(fmt::format("{} names a folder, and not a file", flag));
    if (!path.empty() && !fs::exists(path)) const FileWriter trial(path);
  }
}

// Starts the relay, and gives the command the environment that leads to it.
void start_relay(Session& session, std::vector<Tool> tools, const fs::path& scratch,
                 const std::optional<emulating::Gpus>& gpus, Command& command,
                 std::optional<RelayProcess>& relay) {
  Interceptors interceptors;
#define KILN_ADD_INTERCEPTOR(tool) interceptors[#tool] = make_##tool##_interceptor(session);
  KILN_TOOLS_WITH_INTERCEPTOR(KILN_ADD_INTERCEPTOR)
  std::vector<fs::path> preloads;
  for (const auto& each : interceptors)
    std::ranges::move(each.second->preloads(), std::back_inserter(preloads));
  std::map<std::string, std::string> variables;
  if (gpus) {
    variables = emulating::variables_for(*gpus, scratch);
    preloads.push_back(helper_file("libkiln_emulate.so"));
    interceptors[tools.emplace_back(Tool{protocol::kEmulatorTool}).name] =
        std::make_unique<emulating::Emulator>(session, *gpus, scratch);
  } else if (session.flags().explain) {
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

// Runs the program, removes the run's temporary files, and returns a wait status.
int run_to_end(const Common& common, const RunFlags& flags, const std::vector<Tool>& tools,
               const std::optional<emulating::Gpus>& gpus) {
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
    if (!gpus) check_transport_security(common.client);
    scratch = make_private_folder();
    if (common.json || flags.summary || flags.verify || !flags.require_hit.empty() ||
        !flags.record.empty() || !flags.trace.empty() || gpus) {
      events = EventLog(scratch / "events");
    }
    // Inside a run as another GPU, that run's relay must go on hearing of the program.
    if (!tools.empty() && !is_inside_emulation())
      start_relay(session, tools, scratch, gpus, command, relay);
  } catch (const std::runtime_error& problem) {
    // Without the relay, the program would see the real GPU and seem to work on the named GPU.
    if (gpus) throw;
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
    // Later compiles were not counted. This event keeps the run from looking as if they were all
    // hits.
    Event uncounted;
    uncounted.set_outcome(Event::FELL_BACK);
    uncounted.mutable_miss()->set_reason(v1::Miss::SERVICE_FAILED);
    uncounted.set_detail(problem);
    session.log(uncounted);
  }
  int verdict = gpus ? emulating::report_run(common, flags, *gpus, events, status != 0)
                     : report_run(common, flags, tools, events);
  // On a full disk, the log cannot even record that it is incomplete.
  if (session.has_lost_events() && (flags.verify || !flags.require_hit.empty() || gpus))
    verdict = kRefused;
  return status != 0 ? status : W_EXITCODE(verdict, 0);
}

}  // namespace

int run(const Common& common, const RunFlags& flags) {
  std::vector<Tool> tools;
  try {
    tools = installed_tools();
  } catch (const std::runtime_error& problem) {
    if (!flags.as_gpu.empty()) throw;
    print_error("kiln: running without Kiln: " + printable(problem.what()));
  }
  check_flags(flags, tools);
  if (!flags.record.empty()) Recorder::prepare(flags.record);
  std::optional<emulating::Gpus> gpus;
  if (!flags.as_gpu.empty()) gpus = emulating::find_gpus(flags.as_gpu);
  const int status = run_to_end(common, flags, tools, gpus);
  return WIFSIGNALED(status) ? die_by(WTERMSIG(status)) : WEXITSTATUS(status);
}

}  // namespace kiln::cli
