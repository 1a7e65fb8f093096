// The commands that work on one kernel or one link.
#pragma once

#include "client/console/command.h"

namespace kiln::cli {

struct ProgramFlags {
  // "-" is standard input.
  std::string file;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::vector<std::string> options;
  std::vector<std::string> names;

  v1::Program load() const;
  void add_options_to(v1::Program& program) const;
};

struct CompileFlags {
  ProgramFlags program;
  LaunchFlags launch;
  GpuFlags gpus;
  // Holds the output kind, the priority and the modes.
  v1::CompileRequest request;
  std::string output_file;
};

struct LinkFlags {
  std::vector<std::string> inputs;
  // For the sources. It has no file.
  ProgramFlags program;
  LaunchFlags launch;
  GpuFlags gpus;
  // Holds the output kind, the priority and the modes.
  v1::LinkRequest request;
  std::vector<std::string> options;
  std::string nvjitlink;
  std::string output_file;
};

struct SelectFlags {
  std::string manifest;
  std::vector<v1::Variant> variants;
  // Its fields replace a manifest's.
  v1::Budget budget;
  GpuFlags gpus;
  std::string output_file;
};

int compile(const Common& common, const CompileFlags& flags);
int link(const Common& common, const LinkFlags& flags);
int explain(const Common& common, const CompileFlags& flags);
int select(const Common& common, const SelectFlags& flags);

// Answers the Python package's requests on standard input, until that ends.
int serve_python(const Common& common);

}  // namespace kiln::cli
