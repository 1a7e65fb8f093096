// The commands `kiln compile`, `link`, `explain` and `select`. Each command returns its exit
// status.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

struct ProgramFlags {
  // The source file, or "-" for standard input.
  std::string file;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::vector<std::string> options;
  std::vector<std::string> names;

  // Reads the file and applies the flags. Throws std::runtime_error if the file cannot be read.
  v1::Program load() const;
  void add_options_to(v1::Program& program) const;
};

// The flags that a compile and a link share.
template <class Request>
struct BuildFlags {
  // For a link, these flags apply to each source among the inputs, and `file` is unused.
  ProgramFlags program;
  LaunchFlags launch;
  GpuFlags gpus;
  // Holds the output kind, the priority and the modes.
  Request request;
  std::string output_file;
};

using CompileFlags = BuildFlags<v1::CompileRequest>;

struct LinkFlags : BuildFlags<v1::LinkRequest> {
  std::vector<std::string> inputs;
  std::vector<std::string> options;
  std::string nvjitlink;
};

struct SelectFlags {
  std::string manifest;
  std::vector<v1::Variant> variants;
  // Each field that is set here overrides the same field of a manifest's budget.
  v1::Budget budget;
  GpuFlags gpus;
  std::string output_file;
};

int compile(const Common& common, const CompileFlags& flags);
int link(const Common& common, const LinkFlags& flags);
int explain(const Common& common, const CompileFlags& flags);
int select(const Common& common, const SelectFlags& flags);

// Runs the hidden command `kiln relay`, which answers the Python package's requests until standard
// input is closed.
int serve_python(const Common& common);

}  // namespace kiln::cli
