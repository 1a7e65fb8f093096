// What the benchmarks share. Each ratio's two sides are measured in one run, turn and turn about.
#pragma once

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/nvrtc/installation.h"
#include "kiln/client.h"

namespace kiln::bench {

class Samples {
 public:
  // Times one run of `work`.
  void time(const std::function<void()>& work);
  void add(double value) { values_.push_back(value); }
  double quantile(double fraction) const;
  double median() const { return quantile(0.5); }

 private:
  std::vector<double> values_;
};

struct Goal {
  std::string work;
  std::string against;
  // kTimesAsLong is Kiln's time over the other's, at most; kTimesFaster the inverse, at least.
  enum { kTimesAsLong, kTimesFaster } kind;
  double ratio;
};

// Prints one line of JSON. Samples are in seconds, unless `unit` says otherwise.
void report(const Goal& goal, const Samples& kiln, const Samples& other, const char* unit = "s");

// A child that serves on a Unix socket in a folder of its own, until this is destroyed.
class Server {
 public:
  // In `command`, "{}" stands for the folder.
  explicit Server(std::vector<std::string> command);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string address() const { return "unix:" + (folder_.path() / "socket").string(); }
  const fs::path& folder() const { return folder_.path(); }
  Client client() const { return Client({.server = address()}); }
  double resident_bytes() const;

 private:
  ScopedPath folder_{make_private_folder()};
  pid_t pid_;
};

// A kilnd command for a Server. It logs each request, to a file.
std::vector<std::string> kilnd(std::vector<std::string> flags = {});

v1::CompileRequest request_for(const std::string& source,
                               const std::vector<std::string>& options = {});
// Throws unless it succeeds with this origin.
void expect(const v1::CompileResponse& response, v1::Origin origin);

const NvrtcInstallation& nvrtc();
// The toolchain's own header folders, as -I options.
std::vector<std::string> include_options();
// In this process, for sm_90.
void compile_directly(const std::string& source, std::vector<std::string> options);

// A block reduction. Each number gives another kernel; TILE must be defined.
std::string cub_kernel(int number);
std::string small_kernel(int number);

// Answers every Compile with the response in the file, and does nothing else.
int run_bare_server(const std::string& address, const fs::path& response);

// Compiles every `step`th small kernel below `count`.
void compile_share(int first, int step, int count);

void measure_hits();
void measure_header_hits();
void measure_cub_misses();
void measure_misses();
void measure_links();
void measure_warming();
void measure_scale();

}  // namespace kiln::bench
