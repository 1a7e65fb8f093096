// The command line. Scripts depend on these spellings.
#include <csignal>

#include "client/cli/flag_groups.h"
#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "client/run/run.h"
#include "client/tools/nvrtc/choice.h"
#include "client/warm/warm.h"
#include "common/config/cuda_libraries.h"
#include "common/config/grpc_tuning.h"
#include "common/config/version.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

void add_tool_names(const std::string& list, std::vector<std::string>& names) {
  if (trim(list).empty()) throw CLI::ValidationError("the list of tools is empty");
  for (const std::string_view name : split(list, ',')) names.push_back(lower(trim(name)));
}

// Returns CLI11's message, or a more helpful message for a misspelt command or flag.
std::string usage_failure(const CLI::App* app, const CLI::Error& problem) {
  const std::vector<std::string> unknown = app->remaining(true);
  const CLI::App* command = app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands()[0];
  std::vector<std::string> known;
  for (const CLI::App* each : command->get_subcommands({})) known.push_back(each->get_name());
  if (!unknown.empty() && !known.empty() && !unknown[0].starts_with('-')) {
    const std::string near = nearest(unknown[0], known);
    return fmt::format("kiln: '{}' is not a command; {}\n", printable(unknown[0]),
                       near.empty() ? "--help lists them" : "did you mean '" + near + "'?");
  }
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  std::string message = CLI::FailureMessage::simple(app, problem);
  if (unknown.empty() || !unknown[0].starts_with('-')) return message;
  const std::string& flag = unknown[0];
  if (has(known, "--option") && parse_options({flag})[0].spec != nullptr)
    return fmt::format("kiln: '{0}' is the compiler's: write --option={0}\n", printable(flag));
  const std::string near = nearest(flag.substr(0, flag.find('=')), known);
  return near.empty()
             ? message
             : fmt::format("kiln: '{}' is not a flag; did you mean {}?\n", printable(flag), near);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "kiln " + std::string(version()));
    app_.require_subcommand(1);
    app_.failure_message(usage_failure);
    common_.client.own_nvrtc = true;
    add_common(app_, common_);
    add_kernel_commands();
    add_framework_commands();
    add_cache_commands();
    add_daemon_commands();
  }

  int execute(int argc, char** argv) {
    // What follows "--" in `kiln run` is another program's.
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    const bool wraps = dashes != end && std::find(argv, dashes, std::string_view("run")) != dashes;
    parse_or_exit(app_, wraps ? static_cast<int>(dashes - argv) : argc, argv);
    if (wraps) run_.command.insert(run_.command.end(), dashes + 1, end);
    return report_failures(common_.json, chosen_);
  }

 private:
  CLI::App& add_command(CLI::App& parent, const char* name, const char* help,
                        const std::function<int()>& action) {
    CLI::App& command = *parent.add_subcommand(name, help);
    add_common(command, common_);
    command.callback([this, action] { chosen_ = action; });
    return command;
  }

  void add_kernel_commands() {
    CLI::App& compiling = add_command(app_, "compile", "Compile a source and check its launch",
                                      [this] { return compile(common_, compile_); });
    add_compile(compiling, common_, compile_);
    add_output_and_modes(compiling, compile_);
    add_budget(compiling, *compile_.request.mutable_budget());
    add_full_log(compiling, common_);

    add_link(add_command(app_, "link", "Link sources and binaries, and check the launch",
                         [this] { return link(common_, link_); }),
             common_, link_);

    CLI::App& selecting =
        add_command(app_, "select", "Find the first variant that compiles and fits", [this] {
          for (const std::string& words : variants_)
            select_.variants.push_back(parse_variant(words));
          return select(common_, select_);
        });
    selecting.add_option("manifest", select_.manifest,
                         "A manifest whose variants are in order of preference");
    add_list(selecting, "--variant", variants_,
             "Or a file and its flags, as in 'k.cu -DTILE=64 --smem @BYTES'")
        ->excludes("manifest");
    add_gpus(selecting, common_, select_.gpus);
    add_budget(selecting, select_.budget);
    selecting.add_option("-o,--output", select_.output_file, kOutputHelp);

    add_compile(add_command(app_, "explain", "Show a compile's key and effective options",
                            [this] { return explain(common_, compile_); }),
                common_, compile_);

    add_check(add_command(app_, "check", "Say what in wheels, libraries and binaries will not run",
                          [this] { return check(common_, check_); }),
              check_);

    add_command(app_, "targets", "List toolchains, targets and GPUs",
                [this] { return targets(common_); });
  }

  void add_framework_commands() {
    CLI::App& running = add_command(
        app_, "run", "Run a program with its compiles and links served by Kiln", [this]() -> int {
          if (!run_.print_nvrtc || !run_.command.empty()) return run(common_, run_);
          print(nvrtc_label(likely_nvrtc(common_, run_)));
          return kDone;
        });
    running.add_option("command", run_.command, "The program and its arguments, after --");
    running.add_option("--record", run_.record,
                       "Write what it compiles to this folder, for kiln warm");
    running
        .add_option("--base-dir", run_.base_dir,
                    "Compile paths under this folder as relative ones, so that its copies hit")
        ->check(CLI::ExistingDirectory);
    running.add_flag("--summary", run_.summary,
                     "At the end, print the counts of each tool and the causes of the misses");
    running.add_option("--trace", run_.trace,
                       "Write every compile, hit and wait to this file, for Perfetto");
    running.add_flag("--require-hit{all}")
        ->description("Fail after a miss, or if nothing hit; =TOOLS names some")
        ->each([this](const std::string& list) {
          if (list != "false") add_tool_names(list == "true" ? "all" : list, run_.require_hit);
        });
    running.add_option("--tools", "Serve only these tools, as in nvrtc,triton")
        ->take_all()
        ->each([this](const std::string& list) { add_tool_names(list, run_.tools); });
    running.add_flag("--verify", run_.verify,
                     "Compile each result again, and fail and evict on a difference");
    running.add_flag("--explain", run_.explain,
                     "Explain the opt-ins, launches and loads that the driver or Triton refuses");
    CLI::Option* as_gpu =
        running
            .add_option("--as", run_.as_gpu, "Run it as this GPU, and say what that GPU refuses")
            ->check([](const std::string& name) { return trim(name).empty() ? "name a GPU" : ""; });
    for (const char* other : {"--record", "--base-dir", "--summary", "--trace", "--require-hit",
                              "--tools", "--verify"}) {
      as_gpu->excludes(other);
    }
    running
        .add_option("--markdown", run_.markdown, "With --as, also write the report to this file")
        ->needs(as_gpu);
    running.add_flag("--print-nvrtc", run_.print_nvrtc, "Say which NVRTC the program uses");
    add_sources(running, common_);

    CLI::App& warming =
        add_command(app_, "warm", "Compile all that a manifest or a recording lists",
                    [this] { return warm(common_, warm_); });
    warming.add_option("manifest", warm_.inputs, "A TOML file, or a folder from kiln run --record")
        ->required();
    add_gpus(warming, common_, warm_.gpus);
    warming.get_option("--nvrtc")->take_last()->each(
        [this](const std::string& path) { warm_.nvrtcs.push_back(path); });
    add_list(warming, "--nvjitlink", warm_.nvjitlinks, "A libnvJitLink that a recording needs");
    add_budget(warming, warm_.budget);
    warming.add_option("-o,--output", warm_.output_folder,
                       "Write the binaries that fit to this folder, with an index.json");
    warming.add_flag("--cache-only", warm_.cache_only, "Fail rather than compile");
    add_full_log(warming, common_);
    add_report(warming, warm_.report);

    add_command(app_, "relay", "", [this] { return serve_python(common_); }).group("");
  }

  void add_cache_commands() {
    CLI::App& cache =
        *app_.add_subcommand("cache", "Look after the daemon's cache")->require_subcommand(1);
    CLI::App& listing = add_command(cache, "list", "List its entries",
                                    [this] { return list_cache(common_, list_); });
    listing.add_option("--tool", "Only those of this tool, such as nvrtc")
        ->each([this](const std::string& tool) { list_.set_tool(valid_utf8(lower(tool))); });
    listing.add_option("--name", "Only those whose name matches, as in 'attn*'")
        ->each([this](const std::string& pattern) { list_.set_name(valid_utf8(pattern)); });
    add_command(cache, "show", "Show one entry",
                [this] { return show_cache_entry(common_, show_id_); })
        .add_option("id", show_id_, "Its id, whole or short")
        ->required();
    CLI::App& pruning = add_command(cache, "prune", "Remove entries", [this] {
      v1::PruneCacheRequest request;
      for (const std::string& id : prune_ids_) request.add_ids(valid_utf8(id));
      for (const std::string& tool : prune_tools_) request.add_tools(valid_utf8(lower(trim(tool))));
      if (prune_size_) request.set_max_bytes(*prune_size_);
      if (prune_age_) request.set_unused_for_seconds(static_cast<uint64_t>(*prune_age_));
      return prune_cache(common_, request);
    });
    add_size(pruning, "--max-size", prune_size_, "The least recently used, down to this size");
    add_time(pruning, "--unused-for", prune_age_, "Those not used for this long");
    add_list(pruning, "--id", prune_ids_, "The entry with this id, in the whole fleet");
    add_list(pruning, "--tool", prune_tools_, "All entries of this tool, in the whole fleet")
        ->delimiter(',');
    pruning.add_flag_callback(
        "--all", [this] { prune_size_ = 0; }, "All");
    add_command(cache, "verify", "Check every entry and drop the damaged",
                [this] { return verify_cache(common_); });
    add_command(cache, "export", "Write it to one file",
                [this] { return export_cache(common_, cache_file_); })
        .add_option("file", cache_file_)
        ->required();
    add_command(cache, "import", "Add the entries of an export",
                [this] { return import_cache(common_, cache_file_); })
        .add_option("file", cache_file_)
        ->required()
        ->check(CLI::ExistingFile);
  }

  void add_daemon_commands() {
    add_command(app_, "stats", "Show the daemon's counters and settings", [this] {
      return zero_stats_ ? zero_stats(common_) : stats(common_);
    }).add_flag("--zero", zero_stats_, "Set the counters to zero");
    add_command(app_, "health", "Exit with 0 if the daemon is ready",
                [this] { return health(common_); });
    CLI::App& daemon =
        *app_.add_subcommand("daemon", "Start or stop your own daemons")->require_subcommand(1);
    add_command(daemon, "start", "Start the one for your settings, unless it is running",
                [this] { return start_daemon(common_); });
    add_command(daemon, "stop", "Stop all of your daemons, or the one that --server names",
                [this] { return stop_daemon(common_); });
    add_command(daemon, "status", "Say whether that one is running, and list the others",
                [this] { return daemon_status(common_); });
  }

  CLI::App app_{"Compiles CUDA kernels once, and says before launch what will not fit.", "kiln"};
  std::function<int()> chosen_;
  Common common_;
  CompileFlags compile_;
  LinkFlags link_;
  CheckFlags check_;
  SelectFlags select_;
  std::vector<std::string> variants_;
  WarmFlags warm_;
  RunFlags run_;
  std::optional<uint64_t> prune_size_;
  std::optional<double> prune_age_;
  std::vector<std::string> prune_ids_;
  std::vector<std::string> prune_tools_;
  v1::ListCacheRequest list_;
  std::string show_id_;
  std::string cache_file_;
  bool zero_stats_ = false;
};

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) {
  kiln::turn_off_deadlock_detection();
  try {
    const int status = kiln::cli::CommandLine().execute(argc, argv);
    // Destructors are skipped, since shutting gRPC down takes longer than a cache hit.
    std::_Exit(std::fflush(stdout) == 0 || status != 0 ? status : kiln::cli::kUsage);
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "kiln: %s\n", problem.what());
    return kiln::cli::kServiceFailed;
  }
}
