#include "tests/bench/harness.h"

#include <fcntl.h>

#include <csignal>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/ipc/process.h"
#include "common/ipc/wire.h"
#include "common/nvrtc/library.h"

namespace kiln::bench {

void Samples::time(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  add(seconds_since(start));
}

double Samples::quantile(double fraction) const {
  std::vector<double> sorted = values_;
  std::sort(sorted.begin(), sorted.end());
  return sorted.at(static_cast<size_t>(fraction * static_cast<double>(sorted.size())));
}

void report(const Goal& goal, const Samples& kiln, const Samples& other, const char* unit) {
  const bool at_most = goal.kind == Goal::kTimesAsLong;
  fmt::print(
      R"({{"work": {}, "against": {}, "at_most": {}, "goal": {}, "ratio": {:.3f}, "unit": "{}", "kiln": [{:.4g}, {:.4g}], "other": [{:.4g}, {:.4g}]}})"
      "\n",
      json_string(goal.work), json_string(goal.against), at_most, goal.ratio,
      at_most ? kiln.median() / other.median() : other.median() / kiln.median(), unit,
      kiln.median(), kiln.quantile(0.99), other.median(), other.quantile(0.99));
  std::fflush(stdout);
}

Server::Server(std::vector<std::string> command) {
  for (std::string& word : command) word = replace_all(word, "{}", folder().native());
  const Fd log(::open((folder() / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  pid_ = spawn({command, environment_without({"KILN_"}), {{log.get(), STDERR_FILENO}}});
  for (const Clock::time_point start = Clock::now(); !wire::connect_to(folder() / "socket");) {
    if (seconds_since(start) > 60)
      throw std::runtime_error(command[0] + " did not start: " + read_file(folder() / "log"));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

Server::~Server() {
  ::kill(pid_, SIGTERM);
  wait_for(pid_);
}

double Server::resident_bytes() const {
  return 1024 *
         std::stod(std::string(
             between(read_file(fmt::format("/proc/{}/status", pid_)), "VmRSS:", "kB").value()));
}

std::vector<std::string> kilnd(std::vector<std::string> flags) {
  if (!has(flags, "--cache")) flags.insert(flags.end(), {"--cache", "{}/cache.db"});
  flags.insert(flags.begin(), {own_folder() / "kilnd", "--listen", "unix:{}/socket"});
  return flags;
}

v1::CompileRequest request_for(const std::string& source, const std::vector<std::string>& options) {
  v1::CompileRequest request;
  request.add_targets("sm_90");
  request.mutable_program()->set_source(source);
  request.mutable_program()->mutable_options()->Assign(options.begin(), options.end());
  return request;
}

void expect(const v1::CompileResponse& response, v1::Origin origin) {
  artifact_or_throw(response.results(0));
  if (response.results(0).origin() != origin)
    throw std::runtime_error("unexpectedly " + v1::Origin_Name(response.results(0).origin()));
}

const NvrtcInstallation& nvrtc() {
  static const NvrtcInstallation installation = inspect_nvrtc(search_nvrtc({}).at(0));
  return installation;
}

std::vector<std::string> include_options() {
  std::vector<std::string> options;
  for (const fs::path& folder : include_folders_of(nvrtc().library))
    options.push_back("-I" + folder.string());
  return options;
}

void compile_directly(const std::string& source, std::vector<std::string> options) {
  static const NvrtcLibrary builtins(nvrtc().builtins);
  static const NvrtcLibrary library(nvrtc().library);
  static const std::vector<std::string> includes = include_options();
  options.insert(options.end(), includes.begin(), includes.end());
  options.insert(options.end(), {"-arch=sm_90", "--no-cache"});
  const NvrtcOutput output =
      library.compile({.name = "k.cu", .source = source, .options = options});
  if (output.result != kNvrtcSuccess) throw std::runtime_error(output.log);
}

std::string cub_kernel(int number) {
  return fmt::format(R"(#include <cub/block/block_reduce.cuh>
extern "C" __global__ void reduce(const float* in, float* out) {{
  using Reduce = cub::BlockReduce<float, TILE>;
  __shared__ typename Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(in[threadIdx.x] * {});
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}})",
                     number + 2);
}

std::string small_kernel(int number) {
  return fmt::format("extern \"C\" __global__ void k(float* x) {{ x[threadIdx.x] *= {}; }}",
                     number + 2);
}

}  // namespace kiln::bench
