// Each command of the CLI, after its flags are parsed. Each returns the exit status, or throws.
#pragma once

#include "kiln/client.h"

namespace kiln::page {
class Page;
}

namespace kiln::cli {

enum Exit { kDone = 0, kRefused = 1, kUsage = 2, kServiceFailed = 3 };

// The command line, or a file that it names, makes no sense.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What every command may be given.
struct Common {
  ClientOptions client;
  CallOptions call;
  bool json = false;
  bool full_log = false;
  std::string toolchain;
  std::string nvrtc;

  // What a request should name as its toolchain.
  std::string toolchain_for(Client& connected) const {
    return nvrtc.empty() ? toolchain : connected.use_nvrtc(nvrtc, call);
  }
};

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

struct LaunchFlags {
  // Each gets the same launch.
  std::vector<std::string> kernels;
  v1::Launch launch;

  // None if no flag was given.
  std::vector<v1::Launch> launches() const;
};

struct GpuFlags {
  std::vector<std::string> targets;
  std::vector<std::string> devices;

  // Replaces the request's own, where these were given.
  template <class Request>
  void apply_to(Request& request) const {
    if (!targets.empty()) request.mutable_targets()->Assign(targets.begin(), targets.end());
    if (!devices.empty()) request.clear_devices();
    for (const std::string& device : devices) request.add_devices()->set_name(device);
  }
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

struct ReportFlags {
  std::string html;
  std::string markdown;

  bool any() const { return !html.empty() || !markdown.empty(); }
  // Before the work. Throws a UsageError if a report would replace one of these, or has no folder.
  void check_paths(const std::vector<std::string>& inputs) const;
  void write(const page::Page& page) const;
};

struct CheckFlags {
  std::vector<std::string> paths;
  std::vector<std::string> devices;
  std::string driver;
  LaunchFlags launch;
  std::vector<std::string> accept;
  bool list = false;
  ReportFlags report;
};

struct SelectFlags {
  std::string manifest;
  std::vector<v1::Variant> variants;
  // Its fields replace a manifest's.
  v1::Budget budget;
  GpuFlags gpus;
  std::string output_file;
};

struct WarmFlags {
  std::vector<std::string> manifests;
  // A recording may need several of each.
  std::vector<std::string> nvrtcs;
  std::vector<std::string> nvjitlinks;
  GpuFlags gpus;
  // Its fields replace a manifest's.
  v1::Budget budget;
  bool cache_only = false;
  std::string output_folder;
  ReportFlags report;
};

struct RunFlags {
  std::vector<std::string> command;
  std::string record;
  std::string base_dir;
  bool summary = false;
  // "nvrtc", "all", or empty for none.
  std::string require_hit;
  bool print_nvrtc = false;
  bool verify = false;
  bool explain = false;
  // Empty means all, or with `verify` all that it can check.
  std::vector<std::string> tools;

  bool serves(std::string_view tool) const;
};

int compile(const Common& common, const CompileFlags& flags);
int link(const Common& common, const LinkFlags& flags);
int explain(const Common& common, const CompileFlags& flags);
int check(const Common& common, const CheckFlags& flags);
int select(const Common& common, const SelectFlags& flags);
int warm(const Common& common, const WarmFlags& flags);
int run(const Common& common, const RunFlags& flags);
int serve_python(const Common& common);

int targets(const Common& common);
int stats(const Common& common);
int health(const Common& common);
int start_daemon(const Common& common);
int stop_daemon(const Common& common);
int daemon_status(const Common& common);

int list_cache(const Common& common);
int prune_cache(const Common& common, const v1::PruneCacheRequest& request);
int verify_cache(const Common& common);
int export_cache(const Common& common, const std::string& file);
int import_cache(const Common& common, const std::string& file);

}  // namespace kiln::cli
