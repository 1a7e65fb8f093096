#include "client/cli/flag_groups.h"

#include "client/console/print.h"
#include "common/launch/dims.h"
#include "common/launch/spellings.h"
#include "common/launch/target.h"

namespace kiln::cli {
namespace {

void add_gpu_list(CLI::App& app, const std::string& name, std::vector<std::string>& gpus,
                  const std::string& help) {
  const auto take = [&gpus](const std::vector<std::string>& lists) {
    for (const std::string& list : lists)
      std::ranges::move(split_targets(list), std::back_inserter(gpus));
  };
  app.add_option_function<std::vector<std::string>>(name, take, help)->allow_extra_args(false);
}

void add_source_options(CLI::App& app, ProgramFlags& program) {
  add_list(app, "-D,--define", program.defines, "NAME or NAME=VALUE");
  add_list(app, "-I,--include-dir", program.include_folders, "A folder of headers on this machine");
  add_list(app, "--option", program.options,
           "An option of NVRTC or nvcc, as in --option=-std=c++20");
  add_list(app, "--name", program.names,
           "A name expression to instantiate, such as 'attention<128>'");
}

void add_program(CLI::App& app, ProgramFlags& program) {
  app.add_option("file", program.file, "The source or PTX, or - for standard input")->required();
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
  add_list(app, "--kernel", flags.kernels, "The kernel to launch (default: the only one)");
  add_dims("--grid", &v1::Launch::mutable_grid, "Blocks in the grid");
  add_dims("--block", &v1::Launch::mutable_block, "Threads in a block");
  add_dims("--cluster", &v1::Launch::mutable_cluster, "Blocks in a cluster");
  add_parsed(app, "--smem", "BYTES|max|@SYMBOL", "49152, 64K, max or @SYMBOL",
             "Dynamic shared memory",
             [&](const std::string& text) { return set_dynamic_shared(launch, text); });
  app.add_flag_callback(
      "--cooperative", [&] { launch.set_cooperative(true); }, "A cooperative launch");
}

template <class Request>
void add_emit(CLI::App& app, Request& request, const char* kinds) {
  add_parsed(app, "--emit", "KIND", kinds, fmt::format("The kind of output: {} (cubin)", kinds),
             [&](const std::string& text) {
               const std::optional<v1::OutputKind> kind = parse_output_kind(text);
               if (kind) request.set_output(*kind);
               return kind.has_value();
             });
}

}  // namespace

CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                      const std::string& help) {
  return app.add_option(name, values, help)->allow_extra_args(false);
}

void add_budget(CLI::App& app, v1::Budget& budget) {
  add_parsed(app, "--max-spill-bytes", "BYTES", "0 or 64", "Refuse a kernel that spills more",
             [&](const std::string& text) {
               const uint64_t bytes = parse_size(text).value_or(UINT64_MAX);
               budget.set_max_spill_bytes(static_cast<uint32_t>(bytes));
               return bytes <= UINT32_MAX;
             });
  app.add_option_function<uint32_t>(
      "--min-blocks-per-sm", [&](uint32_t blocks) { budget.set_min_blocks_per_sm(blocks); },
      "Refuse a launch of which an SM holds fewer");
}

void add_full_log(CLI::App& app, Common& common) {
  app.add_flag("--full-log", common.full_log, "Print all that the compiler said");
}

void add_common(CLI::App& app, Common& common) {
  app.add_flag("--json", common.json, "Print the response as JSON");
  add_time(app, "--timeout", common.call.timeout, "Give up on a call after this long");
  app.add_option("--server", common.client.server,
                 "unix:PATH, HOST:PORT, or dns:///HOST:PORT for a fleet (KILN_SERVER; default: "
                 "your own daemon)");
  app.add_option("--token-file", common.client.token_file,
                 "A file that holds a bearer token (or KILN_TOKEN)");
  app.add_option("--tls-ca", common.client.tls_ca,
                 "The CA of the daemon's certificate (KILN_TLS_CA)");
  app.add_option("--tls-client-cert", common.client.tls_client_cert,
                 "For mutual TLS (KILN_TLS_CLIENT_CERT)");
  app.add_option("--tls-client-key", common.client.tls_client_key, "Its key (KILN_TLS_CLIENT_KEY)");
  app.add_flag("--allow-plaintext", common.client.allow_plaintext,
               "Call a daemon beyond loopback without TLS (KILN_ALLOW_PLAINTEXT=1)");
}

void add_sources(CLI::App& app, Common& common) {
  add_list(app, "--root", common.call.roots,
           "Another folder whose files may be sent to the daemon");
  app.add_option("--nvrtc", common.nvrtc, "Compile with this libnvrtc, or the one in this folder");
}

void add_gpus(CLI::App& app, Common& common, GpuFlags& gpus) {
  add_gpu_list(app, "-t,--target", gpus.targets, "sm_90a, 9.0, h100, native or native:N");
  add_gpu_list(app, "--device", gpus.devices,
               "A GPU to check the binary against, in place of its target");
  add_sources(app, common);
  app.add_option("--toolchain", common.toolchain, "The daemon's NVRTC to use, by version or id")
      ->excludes("--nvrtc");
}

void add_compile(CLI::App& app, Common& common, CompileFlags& flags) {
  add_program(app, flags.program);
  add_gpus(app, common, flags.gpus);
  add_launch(app, flags.launch);
  add_emit(app, flags.request, "cubin, ptx, lto-ir or fatbin");
  app.add_flag_callback(
      "--strict", [&] { flags.request.set_strict(true); },
      "Behave as NVRTC does: translate and add nothing");
}

void add_link(CLI::App& app, Common& common, LinkFlags& flags) {
  app.add_option("input", flags.inputs,
                 "Sources, PTX, cubins, LTO IR, fatbins, objects and archives")
      ->required();
  app.add_flag_callback(
      "--lto", [&] { flags.request.set_lto(true); }, "Optimise across the inputs");
  add_list(app, "--link-option", flags.options,
           "An option of nvJitLink, as in --link-option=-maxrregcount=64");
  add_source_options(app, flags.program);
  add_gpus(app, common, flags.gpus);
  app.add_option("--nvjitlink", flags.nvjitlink,
                 "Link with this libnvJitLink, or the one in this folder");
  add_launch(app, flags.launch);
  add_emit(app, flags.request, "cubin, ptx or fatbin");
  add_full_log(app, common);
  add_output_and_modes(app, flags);
}

void add_report(CLI::App& app, ReportFlags& report) {
  app.add_option("--html", report.html, "Also write a report to this file, as one page");
  app.add_option("--markdown", report.markdown, "Also write a report to this file, as Markdown");
}

void add_check(CLI::App& app, CheckFlags& flags) {
  app.add_option("path", flags.paths,
                 "Wheels, libraries, objects, programs, fatbins, cubins, PTX, or folders of them")
      ->required();
  add_gpu_list(app, "--device", flags.devices,
               "A GPU to check on (default: those it was built for)");
  app.add_option("--driver", flags.driver,
                 "The driver's version, as in 580, or its CUDA's, as in 13.0");
  add_launch(app, flags.launch);
  app.get_option("--kernel")->description("Check only the kernels that match, as in '*gemm*'");
  add_list(app, "--accept", flags.accept,
           "Kernels or libraries whose gaps may pass, as PATTERN or PATTERN@GPU");
  const auto names_a_file = [](const std::string& path) {
    return std::string(path.empty() ? "it needs a file's name" : "");
  };
  app.add_option("--baseline", flags.baseline,
                 "An older build, or a file from --write-baseline: only new gaps fail")
      ->check(names_a_file);
  app.add_option("--write-baseline", flags.write_baseline, "Record this build's gaps in a file")
      ->check(names_a_file);
  app.add_flag("--list", flags.list, "Name every kernel");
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
