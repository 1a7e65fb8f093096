#include "client/cli/flag_groups.h"

#include "client/console/print.h"
#include "common/launch/dims.h"
#include "common/launch/spellings.h"
#include "common/launch/target.h"

namespace kiln::cli {
namespace {

constexpr const char* kDaemonGroup = "Reaching the daemon";
constexpr const char* kLaunchGroup = "The launch to check";

// Puts the flags that are added from now on under this heading of the help page.
void use_heading(CLI::App& app, const std::string& heading) {
  app.option_defaults()->group(heading);
}

void hide_group(CLI::App& app, const std::string& group) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_group() == group) option->group("");
  }
}

CLI::Option* add_gpu_list(CLI::App& app, const std::string& name, std::vector<std::string>& gpus,
                          const std::string& help) {
  const auto take = [&gpus](const std::vector<std::string>& lists) {
    for (const std::string& list : lists)
      std::ranges::move(split_targets(list), std::back_inserter(gpus));
  };
  return app.add_option_function<std::vector<std::string>>(name, take, help)
      ->type_name("GPU,...")
      ->allow_extra_args(false);
}

void add_source_options(CLI::App& app, ProgramFlags& program) {
  add_list(app, "-D,--define", "NAME[=VALUE]", program.defines, "Define a macro.");
  add_list(app, "-I,--include-dir", "DIR", program.include_folders,
           "Search this folder for headers.");
  add_list(app, "--option", "OPTION", program.options,
           "Pass an option of NVRTC or nvcc to the compiler, as in --option=-std=c++20.");
  add_list(app, "--name", "EXPRESSION", program.names,
           "Instantiate a kernel template, such as 'attention<128>'.");
}

void add_program(CLI::App& app, ProgramFlags& program) {
  app.add_option("file", program.file, "A file of CUDA C++ or PTX, or - for standard input.")
      ->required();
  add_source_options(app, program);
}

void add_launch(CLI::App& app, LaunchFlags& flags) {
  v1::Launch& launch = flags.launch;
  const auto add_dims = [&](const char* name, v1::Dim3* (v1::Launch::*field)(), const char* help) {
    add_parsed(app, name, "XxYxZ", "1024 or 16x16x1", help,
               [&launch, field](const std::string& text) {
                 const std::optional<v1::Dim3> dims = parse_dim3(text);
                 if (dims) *(launch.*field)() = *dims;
                 if (const std::string doubt = doubt_about_dims(text); dims && !doubt.empty())
                   print_error("warning: " + doubt);
                 return dims.has_value();
               });
  };
  use_heading(app, kLaunchGroup);
  add_list(app, "--kernel", "NAME", flags.kernels,
           "The kernel to launch. It is needed only if there are several.");
  add_dims("--grid", &v1::Launch::mutable_grid, "The number of blocks in the grid.");
  add_dims("--block", &v1::Launch::mutable_block,
           "The number of threads in a block, as in 256 or 16x16.");
  add_dims("--cluster", &v1::Launch::mutable_cluster, "The number of blocks in a cluster.");
  add_parsed(app, "--smem", "BYTES|max|@SYMBOL", "49152, 64K, max or @SYMBOL",
             "The dynamic shared memory of a block: a size, the most that fits, or the value of a "
             "constant in the kernel's source.",
             [&](const std::string& text) { return set_dynamic_shared(launch, text); });
  app.add_flag_callback(
      "--cooperative", [&] { launch.set_cooperative(true); }, "Check it as a cooperative launch.");
  use_heading(app, "Options");
}

template <class Request>
void add_emit(CLI::App& app, Request& request, const char* kinds) {
  add_parsed(app, "--emit", "KIND", kinds,
             fmt::format("The kind of output: {} (default: cubin).", kinds),
             [&](const std::string& text) {
               const std::optional<v1::OutputKind> kind = parse_output_kind(text);
               if (kind) request.set_output(*kind);
               return kind.has_value();
             });
}

void add_budget(CLI::App& app, v1::Budget& budget) {
  add_parsed(app, "--max-spill-bytes", "BYTES", "0 or 64",
             "Refuse a kernel that spills more than this from its registers.",
             [&](const std::string& text) {
               const uint64_t bytes = parse_size(text).value_or(UINT64_MAX);
               budget.set_max_spill_bytes(static_cast<uint32_t>(bytes));
               return bytes <= UINT32_MAX;
             });
  app.add_option_function<uint32_t>(
         "--min-blocks-per-sm", [&](uint32_t blocks) { budget.set_min_blocks_per_sm(blocks); },
         "Refuse a launch if fewer than N of its blocks fit on one SM at once.")
      ->type_name("N");
}

void add_full_log(CLI::App& app, Common& common) {
  app.add_flag("--full-log", common.full_log, "Print the compiler's whole log.");
}

void add_sources(CLI::App& app, Common& common) {
  add_list(app, "--root", "DIR", common.call.roots,
           "Also allow the headers in this folder to be sent to the daemon.");
  add_value(app, "--nvrtc", "PATH", common.nvrtc,
            "Compile with this NVRTC. PATH is the library or its folder.");
}

void add_gpus(CLI::App& app, Common& common, GpuFlags& gpus) {
  add_gpu_list(app, "-t,--target", gpus.targets,
               "Compile for these GPUs, such as sm_90a, 9.0 or h100. 'native' is this machine's "
               "GPU, and 'native:N' is its GPU number N.");
  add_gpu_list(app, "--device", gpus.devices,
               "Check the binary against these GPUs, and not against its target.");
  add_sources(app, common);
  add_value(app, "--toolchain", "VERSION", common.toolchain,
            "Compile with the daemon's NVRTC of this version or id. kiln targets lists them.")
      ->excludes("--nvrtc");
}

void add_output(CLI::App& app, std::string& file) {
  add_value(app, "-o,--output", "FILE", file,
            "Write the binary to this file. {target} in the name stands for each target.");
}

template <class Request>
void add_output_and_modes(CLI::App& app, BuildFlags<Request>& flags) {
  add_output(app, flags.output_file);
  app.add_flag_callback(
      "--cache-only", [&] { flags.request.set_cache_only(true); },
      "Fail if the result is not in the cache, and compile nothing.");
  app.add_flag_callback(
      "--bulk", [&] { flags.request.set_priority(v1::BULK); },
      "Give the request a low priority, so that interactive callers go first.");
}

// Adds the flags that decide what is compiled and checked.
void add_compile_request(CLI::App& app, Common& common, CompileFlags& flags) {
  add_program(app, flags.program);
  add_gpus(app, common, flags.gpus);
  add_launch(app, flags.launch);
  add_emit(app, flags.request, "cubin, ptx, lto-ir or fatbin");
  app.add_flag_callback(
      "--strict", [&] { flags.request.set_strict(true); },
      "Behave as plain NVRTC does: translate no option of nvcc's, and add no header.");
}

void add_report(CLI::App& app, ReportFlags& report) {
  add_value(app, "--html", "FILE", report.html, "Also write a report as one HTML page.");
  add_value(app, "--markdown", "FILE", report.markdown, "Also write a report as Markdown.");
}

void add_tool_names(const std::string& list, std::vector<std::string>& names) {
  if (trim(list).empty()) throw CLI::ValidationError("the list of tools is empty");
  for (const std::string_view name : split(list, ',')) names.push_back(lower(trim(name)));
}

void add_launch_explanations(CLI::App& app, RunFlags& flags) {
  use_heading(app, "Finding launches that fail");
  app.add_flag("--explain", flags.explain,
               "Say which limit is broken when the driver or Triton refuses a kernel or a launch.");
  CLI::Option* as_gpu =
      add_value(app, "--as", "GPU", flags.as_gpu,
                "Make the program see this GPU, and refuse what that GPU would refuse. Nothing is "
                "cached, so the flags for the cache do not apply.")
          ->check([](const std::string& name) { return trim(name).empty() ? "name a GPU" : ""; });
  for (const char* other :
       {"--record", "--base-dir", "--summary", "--trace", "--require-hit", "--tools", "--verify"}) {
    as_gpu->excludes(other);
  }
  add_value(app, "--markdown", "FILE", flags.markdown,
            "With --as, also write the report to this file as Markdown.")
      ->needs(as_gpu);
  use_heading(app, "Options");
}

}  // namespace

CLI::Option* add_list(CLI::App& app, const std::string& name, const std::string& placeholder,
                      std::vector<std::string>& values, const std::string& help) {
  return add_value(app, name, placeholder, values, help)->allow_extra_args(false);
}

void add_common(CLI::App& app, Common& common) {
  app.add_flag("--json", common.json, "Print the result as JSON.");
  use_heading(app, kDaemonGroup);
  add_value(app, "--server", "ADDRESS", common.client.server,
            "Call the daemon at unix:PATH or HOST:PORT, or the fleet at dns:///HOST:PORT "
            "(default: a daemon of your own, started when needed). [KILN_SERVER]");
  add_time(app, "--timeout", common.call.timeout,
           "Give up on a call after this long, as in 30s or 5m.");
  add_value(app, "--token-file", "FILE", common.client.token_file,
            "Send the bearer token in this file. KILN_TOKEN can hold the token itself.");
  add_value(app, "--tls-ca", "FILE", common.client.tls_ca,
            "Use TLS, and trust the CA in this file. [KILN_TLS_CA]");
  add_value(app, "--tls-client-cert", "FILE", common.client.tls_client_cert,
            "Present this client certificate. [KILN_TLS_CLIENT_CERT]");
  add_value(app, "--tls-client-key", "FILE", common.client.tls_client_key,
            "The private key of the client certificate. [KILN_TLS_CLIENT_KEY]");
  app.add_flag("--allow-plaintext", common.client.allow_plaintext,
               "Call a daemon on another machine without TLS. [KILN_ALLOW_PLAINTEXT=1]");
  use_heading(app, "Options");
}

void hide_daemon_flags(CLI::App& app) { hide_group(app, kDaemonGroup); }

void add_compile(CLI::App& app, Common& common, CompileFlags& flags) {
  add_compile_request(app, common, flags);
  add_output_and_modes(app, flags);
  add_budget(app, *flags.request.mutable_budget());
  add_full_log(app, common);
}

void add_explain(CLI::App& app, Common& common, CompileFlags& flags) {
  // A compile's flags can be reused as they are, although its launch is no part of its key.
  add_compile_request(app, common, flags);
  hide_group(app, kLaunchGroup);
  app.get_option("--device")->group("");
}

void add_link(CLI::App& app, Common& common, LinkFlags& flags) {
  app.add_option("input", flags.inputs,
                 "Files of CUDA C++, PTX or LTO IR, cubins, fatbins, objects or archives.")
      ->required();
  app.add_flag_callback(
      "--lto", [&] { flags.request.set_lto(true); }, "Optimise across the inputs.");
  add_list(app, "--link-option", "OPTION", flags.options,
           "Pass an option to nvJitLink, as in --link-option=-maxrregcount=64.");
  add_source_options(app, flags.program);
  add_gpus(app, common, flags.gpus);
  add_value(app, "--nvjitlink", "PATH", flags.nvjitlink,
            "Link with this nvJitLink. PATH is the library or its folder.");
  add_launch(app, flags.launch);
  add_emit(app, flags.request, "cubin, ptx or fatbin");
  add_full_log(app, common);
  add_output_and_modes(app, flags);
}

void add_select(CLI::App& app, Common& common, SelectFlags& flags,
                std::vector<std::string>& variants) {
  app.add_option("manifest", flags.manifest,
                 "A TOML file that lists the variants, with the most wanted first.");
  add_list(app, "--variant", "'FILE FLAGS'", variants,
           "Give a variant here and not in a manifest, as in 'gemm.cu -DTILE=64 --block 256'. "
           "Repeat the flag in order of preference.")
      ->excludes("manifest");
  add_gpus(app, common, flags.gpus);
  add_budget(app, flags.budget);
  add_output(app, flags.output_file);
}

void add_check(CLI::App& app, CheckFlags& flags) {
  hide_daemon_flags(app);
  app.add_option("path", flags.paths,
                 "Wheels, libraries, objects, programs, fatbins, cubins, PTX, or folders of them.")
      ->required();
  add_gpu_list(app, "--device", flags.devices,
               "Check for these GPUs (default: the architectures that each library was built "
               "for).");
  add_value(
      app, "--driver", "VERSION", flags.driver,
      "Assume this driver. Give its own version, as in 580, or its CUDA version, as in 13.0.");
  add_launch(app, flags.launch);
  app.get_option("--kernel")
      ->group("Options")
      ->type_name("PATTERN")
      ->description("Check only the kernels that match, as in '*gemm*'.");
  add_list(app, "--accept", "PATTERN[@GPU]", flags.accept,
           "Pass even if the kernels or libraries that match will not run, on any GPU or on the "
           "GPU named.");
  const auto names_a_file = [](const std::string& path) {
    return std::string(path.empty() ? "it needs a file's name" : "");
  };
  add_value(app, "--baseline", "PATH", flags.baseline,
            "Fail only for problems that this older build did not have. PATH may also be a file "
            "from --write-baseline.")
      ->check(names_a_file);
  add_value(app, "--write-baseline", "FILE", flags.write_baseline,
            "Record which of this build's kernels will not run, for a later --baseline.")
      ->check(names_a_file);
  app.add_flag("--list", flags.list, "Name every kernel.");
  add_report(app, flags.report);
}

void add_run(CLI::App& app, Common& common, RunFlags& flags) {
  app.add_option("command", flags.command, "The program and its arguments. Put -- before them.");
  app.get_option("--json")->description("At the end, print a report as JSON on standard error.");
  app.add_flag("--summary", flags.summary,
               "At the end, print each compiler's hits and misses, and why each miss happened.");
  add_value(app, "--trace", "FILE", flags.trace,
            "Write a timeline of every compile, hit and wait, which Perfetto can show.");
  add_value(app, "--record", "DIR", flags.record,
            "Record the program's compiles in this folder, for kiln warm.");
  add_value(app, "--base-dir", "DIR", flags.base_dir,
            "Treat the paths under this folder as relative, so that a copy of the folder in "
            "another place gets hits.")
      ->check(CLI::ExistingDirectory);
  app.add_flag("--require-hit{all}")
      ->description(
          "Fail if any compile missed the cache, or if none hit it. --require-hit=nvrtc,triton "
          "asks this only of those compilers.")
      ->each([&flags](const std::string& list) {
        if (list != "false") add_tool_names(list == "true" ? "all" : list, flags.require_hit);
      });
  app.add_option("--tools", "Cache only for these compilers, as in nvrtc,triton.")
      ->type_name("TOOL,...")
      ->take_all()
      ->each([&flags](const std::string& list) { add_tool_names(list, flags.tools); });
  app.add_flag("--verify", flags.verify,
               "Compile each result again. If the two differ, remove the cached result and fail.");
  add_sources(app, common);
  app.add_flag("--print-nvrtc", flags.print_nvrtc, "Say which NVRTC the program uses.");
  add_launch_explanations(app, flags);
}

void add_warm(CLI::App& app, Common& common, WarmFlags& flags) {
  app.add_option("manifest", flags.inputs,
                 "TOML files that list kernels, or folders from kiln run --record.")
      ->required();
  add_gpus(app, common, flags.gpus);
  app.get_option("--nvrtc")->take_last()->each(
      [&flags](const std::string& path) { flags.nvrtcs.push_back(path); });
  add_list(app, "--nvjitlink", "PATH", flags.nvjitlinks,
           "An nvJitLink that a recording needs. PATH is the library or its folder.");
  add_budget(app, flags.budget);
  add_value(app, "-o,--output", "DIR", flags.output_folder,
            "Write the binaries that passed their checks to this folder, with an index.json.");
  app.add_flag("--cache-only", flags.cache_only,
               "Fail if a result is not in the cache, and compile nothing.");
  add_full_log(app, common);
  add_report(app, flags.report);
}

v1::Variant parse_variant(const std::string& words) {
  ProgramFlags program;
  LaunchFlags launch;
  CLI::App app;
  add_program(app, program);
  add_launch(app, launch);
  std::vector<std::string> targets;
  add_gpu_list(app, "-t,--target", targets, "");
  try {
    app.parse(words);
  } catch (const CLI::ParseError& problem) {
    throw UsageError(fmt::format("in --variant '{}': {}", words, problem.what()));
  }
  v1::Variant variant;
  variant.set_name(valid_utf8(words));
  *variant.mutable_program() = program.load();
  *variant.mutable_launches() = launch.launches();
  for (const std::string& target : targets) variant.add_targets(require_utf8(target));
  return variant;
}

}  // namespace kiln::cli
