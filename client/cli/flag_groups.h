// Declares the flags that several commands share, and those of the commands that take kernels. The
// objects that take the values must outlive the parse.
#pragma once

#include "client/check/command.h"
#include "client/commands/kernel.h"
#include "common/config/flags.h"

namespace kiln::cli {

constexpr const char* kOutputHelp = "Write the binary here; {target} in the name is replaced";

// Adds a repeatable flag. Each use takes one value, so that the flag does not swallow a file name.
CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                      const std::string& help);

void add_common(CLI::App& app, Common& common);
void add_full_log(CLI::App& app, Common& common);
void add_sources(CLI::App& app, Common& common);
void add_gpus(CLI::App& app, Common& common, GpuFlags& gpus);
void add_budget(CLI::App& app, v1::Budget& budget);
void add_report(CLI::App& app, ReportFlags& report);

template <class Request>
void add_output_and_modes(CLI::App& app, BuildFlags<Request>& flags) {
  app.add_option("-o,--output", flags.output_file, kOutputHelp);
  app.add_flag_callback(
      "--cache-only", [&] { flags.request.set_cache_only(true); }, "Refuse rather than compile");
  app.add_flag_callback(
      "--bulk", [&] { flags.request.set_priority(v1::BULK); }, "Let interactive callers go first");
}

void add_compile(CLI::App& app, Common& common, CompileFlags& flags);
void add_link(CLI::App& app, Common& common, LinkFlags& flags);
void add_check(CLI::App& app, CheckFlags& flags);

// Parses the value of a --variant flag, which is itself a small command line. Throws a UsageError.
v1::Variant parse_variant(const std::string& words);

}  // namespace kiln::cli
