#include <fcntl.h>

#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/config/resources.h"
#include "common/ipc/process.h"
#include "tests/bench/harness.h"

namespace kiln::bench {
namespace {

using Source = std::function<std::string(int)>;

// The first few kernels are not timed: they warm both sides, and let the daemon learn.
void compare_misses(const Goal& goal, const Source& source, const std::vector<std::string>& options,
                    int untimed, int rounds) {
  const Server daemon(kilnd());
  Client kiln = daemon.client();
  Samples ours;
  Samples theirs;
  for (int number = 0; number < untimed + rounds; ++number) {
    if (number == untimed) ours = theirs = {};
    ours.time([&] { expect(kiln.compile(request_for(source(number), options)), v1::COMPILED); });
    theirs.time([&] { compile_directly(source(number), options); });
  }
  report(goal, ours, theirs);
}

// Each round has a new daemon, so the compiles before its PCH exists are counted.
void compare_sweeps() {
  const auto tile = [](int point) { return fmt::format("-DTILE={}", 32 * (point + 1)); };
  Samples ours;
  Samples theirs;
  for (int round = 0; round < 3; ++round) {
    const Server daemon(kilnd({"--workers", "1"}));
    Client kiln = daemon.client();
    ours.time([&] {
      for (int point = 0; point < 32; ++point)
        expect(kiln.compile(request_for(cub_kernel(0), {tile(point)})), v1::COMPILED);
    });
    theirs.time([&] {
      for (int point = 0; point < 32; ++point) compile_directly(cub_kernel(0), {tile(point)});
    });
  }
  report({"32-point -D sweep, one worker", "NVRTC in a warm process", Goal::kTimesFaster, 2.5},
         ours, theirs);
}

void compare_first_kernels() {
  constexpr int kKernels = 8;
  Samples ours;
  Samples theirs;
  compile_directly(cub_kernel(kKernels), {"-DTILE=128"});
  for (int round = 0; round < 3; ++round) {
    const Server daemon(kilnd());
    Client kiln = daemon.client();
    ours.time([&] {
      for (int number = 0; number < kKernels; ++number)
        expect(kiln.compile(request_for(cub_kernel(number), {"-DTILE=128"})), v1::COMPILED);
    });
    theirs.time([&] {
      for (int number = 0; number < kKernels; ++number)
        compile_directly(cub_kernel(number), {"-DTILE=128"});
    });
  }
  report({"8 new CUB kernels in turn, on a new daemon", "NVRTC in a warm process",
          Goal::kTimesFaster, 2.5},
         ours, theirs);
}

}  // namespace

void measure_cub_misses() {
  compare_first_kernels();
  compare_misses(
      {"miss, CUB includes seen before", "NVRTC in a warm process", Goal::kTimesFaster, 5},
      cub_kernel, {"-DTILE=128"}, 3, 21);
}

void measure_misses() {
  const char* direct = "NVRTC in a warm process";
  compare_sweeps();
  compare_misses({"miss, one line", direct, Goal::kTimesAsLong, 1.1}, small_kernel, {}, 3, 201);
  const std::string cutlass = environment("KILN_TEST_CUTLASS");
  if (cutlass.empty())
    return fmt::print(stderr, "KILN_TEST_CUTLASS is not set, so the CuTe GEMM is left out\n");
  const std::string gemm = read_file("tests/data/cute_gemm.cu");
  compare_misses(
      {"miss, a CuTe GEMM", direct, Goal::kTimesAsLong, 1.1},
      [&](int number) { return replace_all(gemm, "ALPHA", std::to_string(number + 2)); },
      {"-I" + cutlass, "-default-device"}, 0, 7);
}

void compile_share(int first, int step, int count) {
  for (int number = first; number < count; number += step)
    compile_directly(small_kernel(number), {});
}

void measure_warming() {
  constexpr int kKernels = 500;
  const int cores = static_cast<int>(available_resources().cpus);
  const ScopedPath folder(make_private_folder());
  std::vector<std::string> factors;
  factors.reserve(kKernels);
  for (int number = 0; number < kKernels; ++number) factors.push_back(std::to_string(number + 2));
  write_file(folder.path() / "k.cu", replace_all(small_kernel(0), "*= 2", "*= FACTOR"));
  write_file(folder.path() / "warm.toml",
             fmt::format("targets = 'sm_90'\n[[kernel]]\nsource = 'k.cu'\ndefines.FACTOR = [{}]\n",
                         join(factors, ", ")));
  const Fd null(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  const auto run = [&](const std::vector<std::string>& arguments) {
    const Command command{arguments,
                          environment_without({}),
                          {{null.get(), STDOUT_FILENO}, {null.get(), STDERR_FILENO}}};
    if (wait_for(spawn(command)) != 0) throw std::runtime_error(arguments[0] + " failed");
  };

  Samples ours;
  Samples threads;
  Samples processes;
  for (int round = 0; round < 3; ++round) {
    const Server daemon(kilnd());
    ours.time([&] {
      run({own_folder() / "kiln", "warm", folder.path() / "warm.toml", "--server",
           daemon.address()});
    });
    threads.time([&] {
      parallel_for(cores, cores,
                   [&](size_t first) { compile_share(static_cast<int>(first), cores, kKernels); });
    });
    processes.time([&] {
      parallel_for(cores, cores, [&](size_t first) {
        run({own_folder() / "kiln_bench", "compile-share", std::to_string(first),
             std::to_string(cores), std::to_string(kKernels)});
      });
    });
  }
  const std::string work = fmt::format("warming {} kernels on {} cores", kKernels, cores);
  report({work, "NVRTC on as many threads", Goal::kTimesFaster, 5}, ours, threads);
  report({work, "as many bare processes", Goal::kTimesFaster, 0.9}, ours, processes);
}

}  // namespace kiln::bench
