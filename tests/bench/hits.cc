#include <fcntl.h>

#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/ipc/process.h"
#include "tests/bench/harness.h"

namespace kiln::bench {
namespace {

// About 2 KB of source, and 16 KB of cubin.
v1::CompileRequest sixteen_kilobyte_request() {
  return request_for("// " + std::string(1900, '-') + R"(
extern "C" __global__ void k(float* x) {
#pragma unroll
  for (int i = 0; i < 200; ++i) x[i * 32] = x[i * 32 + threadIdx.x] * 3 + i;
})");
}

// Each caller has a connection of its own.
double seconds_per_call(const Server& server, const v1::CompileRequest& request) {
  constexpr size_t kCallers = 16;
  constexpr int kCalls = 500;
  std::vector<Client> clients;
  for (size_t i = 0; i < kCallers; ++i) clients.emplace_back(server.client()).compile(request);
  const Clock::time_point start = Clock::now();
  parallel_for(kCallers, kCallers, [&](size_t caller) {
    for (int call = 0; call < kCalls; ++call) clients[caller].compile(request);
  });
  return seconds_since(start) / (kCallers * kCalls);
}

}  // namespace

void measure_hits() {
  const Server daemon(kilnd());
  Client kiln = daemon.client();
  const v1::CompileRequest request = sixteen_kilobyte_request();
  const v1::CompileResponse response = kiln.compile(request);
  fmt::print(stderr, "the cubin has {} B\n", artifact_or_throw(response.results(0)).binary_bytes());
  write_file(daemon.folder() / "response", response.SerializeAsString());
  const Server bare_server(
      {own_folder() / "kiln_bench", "bare-server", "unix:{}/socket", daemon.folder() / "response"});
  Client bare = bare_server.client();

  Samples ours;
  Samples theirs;
  for (int round = 0; round < 100; ++round) {
    for (int call = 0; call < 200; ++call)
      ours.time([&] { expect(kiln.compile(request), v1::MEMORY); });
    for (int call = 0; call < 200; ++call)
      theirs.time([&] { expect(bare.compile(request), v1::COMPILED); });
  }
  report({"hit, 16 KB cubin", "a bare gRPC server", Goal::kTimesAsLong, 1.3}, ours, theirs);

  ours = theirs = {};
  for (int round = 0; round < 9; ++round) {
    ours.add(seconds_per_call(daemon, request));
    theirs.add(seconds_per_call(bare_server, request));
  }
  report({"hits from 16 callers", "a bare gRPC server", Goal::kTimesFaster, 0.7}, ours, theirs);
}

// The -I folders make these the caller's headers, so each hit checks them all over the stream.
void measure_header_hits() {
  const Server daemon(kilnd());
  Client kiln = daemon.client();
  std::vector<std::string> options = include_options();
  options.emplace_back("-DTILE=128");
  const v1::CompileRequest request = request_for(cub_kernel(0), options);
  expect(kiln.compile(request), v1::COMPILED);

  const fs::path source = daemon.folder() / "reduce.cu";
  write_file(source, cub_kernel(0));
  const Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  Command command{{own_folder() / "kiln", "compile", source, "--target", "sm_90", "--server",
                   daemon.address(), "-o", daemon.folder() / "out.cubin"},
                  environment_without({}),
                  {{null.get(), STDOUT_FILENO}}};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  const auto run_cli = [&] {
    if (wait_for(spawn(command)) != 0) throw std::runtime_error("kiln compile failed");
  };
  run_cli();
  command.arguments.emplace_back("--cache-only");

  Samples library;
  Samples cli;
  Samples compiling;
  compile_directly(cub_kernel(0), {"-DTILE=128"});
  for (int round = 0; round < 9; ++round) {
    compiling.time([&] { compile_directly(cub_kernel(0), {"-DTILE=128"}); });
    for (int call = 0; call < 50; ++call)
      library.time([&] { expect(kiln.compile(request), v1::MEMORY); });
    for (int call = 0; call < 25; ++call) cli.time(run_cli);
  }
  report({"hit, CUB headers on the client", "compiling it", Goal::kTimesFaster, 200}, library,
         compiling);
  report({"the same through kiln compile", "compiling it", Goal::kTimesFaster, 60}, cli, compiling);
  fmt::print(stderr, "the idle daemon has {:.0f} MB, of which {:.1f} MB are its memory tier\n",
             daemon.resident_bytes() / 1e6, static_cast<double>(kiln.stats().memory_bytes()) / 1e6);
}

}  // namespace kiln::bench
