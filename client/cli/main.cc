// The command line. Scripts depend on these spellings.
#include <csignal>

#include "client/cli/flag_groups.h"
#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "client/tools/nvrtc/choice.h"
#include "common/config/cuda_libraries.h"
#include "common/config/grpc_tuning.h"
#include "common/config/version.h"
#include "common/nvrtc/options.h"

namespace kiln::cli {
namespace {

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

struct Help {
  const char* name;
  const char* summary;
  const char* example;
};

class CommandLine {
 public:
  CommandLine() {
    use_plain_help(app_);
    app_.footer("kiln run -- python train.py\nkiln compile --help");
    app_.set_version_flag("--version", "kiln " + std::string(version()), "Print Kiln's version.");
    app_.require_subcommand(1);
    app_.failure_message(usage_failure);
    common_.client.own_nvrtc = true;
    add_common(app_, common_);
    hide_daemon_flags(app_);
    app_.get_option("--json")->group("");
    add_program_commands();
    add_kernel_commands();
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
  CLI::App& add_command(CLI::App& parent, const Help& help, const std::function<int()>& action) {
    CLI::App& command = *parent.add_subcommand(help.name, help.summary)->footer(help.example);
    add_common(command, common_);
    command.callback([this, action] { chosen_ = action; });
    return command;
  }

  CLI::App& add_command_group(const Help& help) {
    return *app_.add_subcommand(help.name, help.summary)
                ->footer(help.example)
                ->require_subcommand(1);
  }

  void add_program_commands() {
    const Help run_help{"run", "Run a program, and serve its compiles from the cache.",
                        "kiln run --summary -- python train.py"};
    const auto run_or_print_nvrtc = [this]() -> int {
      if (!run_.print_nvrtc || !run_.command.empty()) return run(common_, run_);
      print(nvrtc_label(likely_nvrtc(common_, run_)));
      return kDone;
    };
    add_run(add_command(app_, run_help, run_or_print_nvrtc), common_, run_);

    const Help check_help{"check",
                          "Say which kernels of a wheel or a library will not run on a GPU.",
                          "kiln check dist/*.whl --device h100,rtx-4090"};
    add_check(add_command(app_, check_help, [this] { return check(common_, check_); }), check_);

    const Help warm_help{"warm", "Fill the cache from a list of kernels or from a recorded run.",
                         "kiln warm kernels.toml --target a100,h100"};
    add_warm(add_command(app_, warm_help, [this] { return warm(common_, warm_); }), common_, warm_);

    // The Python client starts this command, so it is not in the help.
    add_command(app_, {"relay", "", ""}, [this] { return serve_python(common_); }).group("");
  }

  void add_kernel_commands() {
    const Help compile_help{
        "compile", "Compile a source file, and check a launch of its kernel.",
        "kiln compile gemm.cu --target h100 -DTILE=64 --block 256 -o gemm.cubin"};
    add_compile(add_command(app_, compile_help, [this] { return compile(common_, compile_); }),
                common_, compile_);

    const Help link_help{"link", "Link sources and binaries, and check a launch of the result.",
                         "kiln link gemm.cu epilogue.cu --lto --target h100 -o linked.cubin"};
    add_link(add_command(app_, link_help, [this] { return link(common_, link_); }), common_, link_);

    const Help select_help{"select",
                           "Find the first variant of a kernel that compiles and fits on a GPU.",
                           "kiln select -t a100,rtx-4090 --variant 'gemm.cu -DTILE=128' --variant "
                           "'gemm.cu -DTILE=64'"};
    const auto parse_and_select = [this] {
      for (const std::string& words : variants_) select_.variants.push_back(parse_variant(words));
      return select(common_, select_);
    };
    add_select(add_command(app_, select_help, parse_and_select), common_, select_, variants_);

    const Help explain_help{"explain", "Show a compile's cache key, and why it would hit or miss.",
                            "kiln explain gemm.cu --target h100 -DTILE=64"};
    add_explain(add_command(app_, explain_help, [this] { return explain(common_, compile_); }),
                common_, compile_);

    add_command(app_,
                {"targets", "List the GPUs and the NVRTC builds that Kiln knows.", "kiln targets"},
                [this] { return targets(common_); });
  }

  void add_prune_command(CLI::App& cache) {
    const Help help{"prune", "Remove the entries that any of the flags selects.",
                    "kiln cache prune --unused-for 30d"};
    CLI::App& pruning = add_command(cache, help, [this] {
      v1::PruneCacheRequest request;
      for (const std::string& id : prune_ids_) request.add_ids(valid_utf8(id));
      for (const std::string& tool : prune_tools_) request.add_tools(valid_utf8(lower(trim(tool))));
      if (prune_size_) request.set_max_bytes(*prune_size_);
      if (prune_age_) request.set_unused_for_seconds(static_cast<uint64_t>(*prune_age_));
      return prune_cache(common_, request);
    });
    add_size(pruning, "--max-size", prune_size_,
             "Remove the least recently used entries until the cache has this size, as in 2G.");
    add_time(pruning, "--unused-for", prune_age_,
             "Remove the entries that have not been used for this long, as in 30d.");
    add_list(pruning, "--id", "ID", prune_ids_, "Remove this entry from the whole fleet.");
    add_list(pruning, "--tool", "TOOL,...", prune_tools_,
             "Remove all that these compilers have made from the whole fleet.")
        ->delimiter(',');
    pruning.add_flag_callback(
        "--all", [this] { prune_size_ = 0; }, "Remove every entry from this daemon's cache.");
  }

  void add_cache_commands() {
    CLI::App& cache = add_command_group(
        {"cache", "List, remove, verify, export or import cached results.", "kiln cache list"});
    CLI::App& listing = add_command(
        cache, {"list", "List the entries of the cache.", "kiln cache list --name 'gemm*'"},
        [this] { return list_cache(common_, list_); });
    listing.add_option("--tool", "List only the entries of this compiler, such as nvrtc.")
        ->type_name("TOOL")
        ->each([this](const std::string& tool) { list_.set_tool(valid_utf8(lower(tool))); });
    listing.add_option("--name", "List only the entries whose name matches this shell pattern.")
        ->type_name("PATTERN")
        ->each([this](const std::string& pattern) { list_.set_name(valid_utf8(pattern)); });
    add_command(
        cache,
        {"show", "Show how an entry was made, and what it holds.", "kiln cache show 3fa9c2d1"},
        [this] { return show_cache_entry(common_, show_id_); })
        .add_option("id", show_id_, "An id that kiln cache list shows, or its first digits.")
        ->required();
    add_prune_command(cache);
    add_command(
        cache,
        {"verify", "Check every entry, and remove those that are damaged.", "kiln cache verify"},
        [this] { return verify_cache(common_); });
    add_command(cache,
                {"export", "Write the whole cache to one file.", "kiln cache export warm.db"},
                [this] { return export_cache(common_, cache_file_); })
        .add_option("file", cache_file_, "The file to write.")
        ->required();
    add_command(cache,
                {"import", "Add the entries of an exported file to the cache.",
                 "kiln cache import warm.db"},
                [this] { return import_cache(common_, cache_file_); })
        .add_option("file", cache_file_, "A file from kiln cache export.")
        ->required()
        ->check(CLI::ExistingFile);
  }

  void add_daemon_commands() {
    add_command(app_, {"stats", "Show the daemon's counters and settings.", "kiln stats"}, [this] {
      return zero_stats_ ? zero_stats(common_) : stats(common_);
    }).add_flag("--zero", zero_stats_, "Set the counters to zero.");
    add_command(
        app_, {"health", "Exit with status 0 if the daemon is ready.", "kiln health --timeout 2s"},
        [this] { return health(common_); });
    CLI::App& daemon =
        add_command_group({"daemon", "Start or stop the daemons that Kiln runs for your user.",
                           "kiln daemon status"});
    hide_daemon_flags(
        add_command(daemon,
                    {"start", "Start the daemon for your KILN_ variables, unless it is running.",
                     "KILN_CACHE_SIZE=8G kiln daemon start"},
                    [this] { return start_daemon(common_); }));
    add_command(daemon,
                {"status", "Say whether your daemon is running, and list any others.",
                 "kiln daemon status"},
                [this] { return daemon_status(common_); });
    add_command(daemon,
                {"stop", "Stop all of your daemons, or the daemon that --server names.",
                 "kiln daemon stop"},
                [this] { return stop_daemon(common_); })
        .get_option("--json")
        ->group("");
  }

  CLI::App app_{
      "Kiln compiles each CUDA kernel once for all your machines, and shows what would fail on a "
      "GPU that you do not have.",
      "kiln"};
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
