#include "client/warm/replay.h"

#include <absl/cleanup/cleanup.h>
#include <sys/wait.h>

#include <csignal>

#include "client/console/print.h"
#include "client/relay/relay.h"
#include "client/run/environment.h"
#include "client/run/supervisor.h"
#include "client/sdk/cpp/endpoint.h"
#include "client/sdk/cpp/native.h"
#include "client/warm/replay.pb.h"
#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/ipc/process.h"
#include "common/launch/devices.h"
#include "common/launch/verdicts.h"
#include "kiln/check.h"

namespace kiln::cli {
namespace {

using reports::Replay;

constexpr const char* kPython = "python3";

struct ReplayJob {
  const Recipe* recipe;
  const v1::Device* gpu;
};

// GPUs of the same architecture get the same kernels.
std::vector<v1::Device> gpus_of_distinct_architectures(const std::vector<std::string>& names) {
  std::vector<v1::Device> gpus;
  for (const std::string& name : names) {
    const std::optional<Target> target = parse_target(name);
    v1::Device gpu = target ? device_of_architecture(target->sm) : resolve_device(name);
    if (std::ranges::find(gpus, sm_of(gpu), sm_of) == gpus.end()) gpus.push_back(std::move(gpu));
  }
  return gpus;
}

void count_events(const EventLog& events, Replays& replays) {
  events.for_each([&](const Event& event) {
    const v1::Miss::Reason reason = event.miss().reason();
    if (event.auxiliary() || reason == v1::Miss::COMPILE_FAILED) return;
    if (event.outcome() == Event::HIT) {
      ++replays.cached;
    } else if (event.outcome() == Event::COMPILED && reason != v1::Miss::NOT_STORED) {
      ++replays.compiled;
    } else if (!event.detail().empty()) {
      replays.problems.insert("a kernel was not stored: " + event.detail());
    }
  });
}

// Runs the tool's replay.py under a relay. Returns its wait status.
int run_replay_program(const Common& common, const std::string& tool, const fs::path& folder,
                       Replays& replays) {
  const RunFlags flags{.tools = {tool}};
  const std::vector<Tool> tools = installed_tools();
  const EventLog events(folder / "events");
  const Interceptors none;
  const fs::path socket = folder / "relay.sock";
  Session session(common, flags, events);
  Relay relay(session, tools, none, wire::listen_on(socket));
  const pid_t python =
      spawn({{kPython, "-m", fmt::format("_kiln_hook.tools.{}.replay", tool), folder},
             environment_with_hooks(session, tools, socket, {}, {}),
             // With --json, the standard output is for the report alone.
             {{STDERR_FILENO, STDOUT_FILENO}}});
  // Ctrl-C ends the program, after which this process must still remove the folder.
  const auto on_interrupt = std::signal(SIGINT, SIG_IGN);
  const int status = wait_for(python);
  static_cast<void>(std::signal(SIGINT, on_interrupt));
  relay.stop();
  count_events(events, replays);
  return status;
}

void judge_binary(const std::string& path, const v1::Device& gpu, Replay& replay) {
  v1::CheckRequest request;
  request.add_paths(path);
  *request.add_devices() = gpu;
  const v1::CheckResponse response = kiln::check(request);
  replay.set_outcome(Replay::FITS);
  const auto refuse = [&](Replay::Outcome outcome, const v1::Error& error) {
    replay.set_outcome(outcome);
    *replay.mutable_error() = error;
  };
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (library.has_error()) return refuse(Replay::FAILED, library.error());
    for (const v1::CheckedKernel& kernel : library.devices(0).kernels()) {
      // A guard in the source may leave a kernel with nothing to do, and it still launches.
      if (const v1::Error* error = first_refusal(kernel.verdicts()))
        refuse(Replay::DOES_NOT_FIT, *error);
    }
  }
}

Replay read_replay(const ReplayJob& job, const fs::path& file) {
  replaying::Result result;
  result.set_outcome(Replay::FAILED);
  result.set_message("the compiler crashed");
  if (fs::exists(file)) {
    result.Clear();
    from_json(read_file(file), result);
  }
  Replay replay;
  replay.set_tool(job.recipe->tool);
  replay.set_kernel(job.recipe->kernel);
  replay.set_configuration(result.configuration());
  replay.set_gpu(device_label(*job.gpu));
  if (result.binary().empty()) {
    replay.set_outcome(result.outcome());
    *replay.mutable_error() = make_error(v1::COMPILE_FAILED, result.message());
  } else {
    judge_binary(result.binary(), *job.gpu, replay);
  }
  return replay;
}

// Returns the wait status of the tool's program.
int replay_jobs(const Common& common, const std::string& tool, const std::vector<ReplayJob>& jobs,
                Replays& replays) {
  const fs::path folder = make_private_folder();
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  };
  for (size_t index = 0; index < jobs.size(); ++index) {
    replaying::Job job;
    job.set_recipe(valid_utf8(jobs[index].recipe->text));
    job.set_sm(sm_of(*jobs[index].gpu));
    write_file(folder / fmt::format("{}.job", index), to_json(job));
  }
  const int status = run_replay_program(common, tool, folder, replays);
  for (size_t index = 0; status == 0 && index < jobs.size(); ++index)
    replays.kernels.push_back(read_replay(jobs[index], folder / fmt::format("{}.result", index)));
  return status;
}

}  // namespace

bool can_replay(const std::string& tool) {
  const std::vector<Tool> tools = installed_tools();
  return std::ranges::find(tools, tool, &Tool::name) != tools.end() &&
         fs::exists(helper_file("hook/_kiln_hook/tools") / tool / "replay.py");
}

Replays replay(const Common& common, const std::vector<Recipe>& recipes,
               const std::vector<std::string>& gpus) {
  const std::vector<v1::Device> devices = gpus_of_distinct_architectures(gpus);
  std::map<std::string, std::vector<ReplayJob>> jobs_by_tool;
  for (const Recipe& recipe : recipes) {
    for (const v1::Device& device : devices)
      jobs_by_tool[recipe.tool].push_back({&recipe, &device});
  }
  Replays replays;
  if (!is_switched_on("KILN_TRUST_CALLER_ENTRIES")) {
    replays.problems.insert(fmt::format(
        "{} recorded kernels were skipped, since compiling them runs code from the recording. "
        "If you trust the recording as you would a program, set KILN_TRUST_CALLER_ENTRIES=1",
        grouped(recipes.size())));
    return replays;
  }
  for (const auto& [tool, jobs] : jobs_by_tool) {
    print_error(fmt::format("running the recording's {} code in {}", tool, kPython));
    std::string failure;
    try {
      const int status = replay_jobs(common, tool, jobs, replays);
      if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) std::_Exit(die_by(SIGINT));
      if (status != 0) failure = fmt::format("{} ended with {}", kPython, describe_exit(status));
    } catch (const std::system_error& problem) {
      failure = problem.what();
    }
    if (!failure.empty())
      replays.problems.insert(fmt::format("the {} kernels were not warmed: {}", tool, failure));
  }
  return replays;
}

}  // namespace kiln::cli
