// Declares the flags of the commands that have many, and the flags that several commands share. The
// objects that take the values must outlive the parse.
#pragma once

#include "client/check/command.h"
#include "client/commands/kernel.h"
#include "client/run/run.h"
#include "client/warm/warm.h"
#include "common/config/flags.h"

namespace kiln::cli {

// Adds a repeatable flag. Each use takes one value, so that the flag does not swallow a file name.
CLI::Option* add_list(CLI::App& app, const std::string& name, const std::string& placeholder,
                      std::vector<std::string>& values, const std::string& help);

// Adds --json and the flags that say how to reach the daemon.
void add_common(CLI::App& app, Common& common);
// Every command takes the common flags, so that a script can pass them to each. This function
// takes the daemon's flags out of the help of a command that does not need them.
void hide_daemon_flags(CLI::App& app);

void add_compile(CLI::App& app, Common& common, CompileFlags& flags);
void add_explain(CLI::App& app, Common& common, CompileFlags& flags);
void add_link(CLI::App& app, Common& common, LinkFlags& flags);
// Each of `variants` is for parse_variant.
void add_select(CLI::App& app, Common& common, SelectFlags& flags,
                std::vector<std::string>& variants);
void add_check(CLI::App& app, CheckFlags& flags);
void add_run(CLI::App& app, Common& common, RunFlags& flags);
void add_warm(CLI::App& app, Common& common, WarmFlags& flags);

// Parses the value of a --variant flag, which is itself a small command line. Throws a UsageError.
v1::Variant parse_variant(const std::string& words);

}  // namespace kiln::cli
