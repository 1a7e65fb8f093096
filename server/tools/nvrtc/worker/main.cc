// kiln-worker LIBNVRTC BUILTINS pch|no-pch: the process in which NVRTC runs. See protocol.h.
#include <sys/mman.h>

#include <cstdio>

#include "common/nvrtc/library.h"
#include "server/run/worker/serve.h"
#include "server/tools/nvrtc/worker/file_calls.h"
#include "server/tools/nvrtc/worker/pch_heap.h"
#include "server/tools/nvrtc/worker/protocol.h"

namespace kiln::worker {
namespace {

// Compiles once, so that workers inherit a warm NVRTC, and reports what this build can do.
void warm_up(const NvrtcLibrary& nvrtc, bool try_pch, wire::Writer& greeting) {
  NvrtcCall call{.name = "warm-up", .source = "extern \"C\" __global__ void k() {}"};
  const auto accepts = [&](const char* option) {
    // NVRTC reports the first option that it does not know, and compiles nothing.
    call.options.insert(call.options.end(), {option, "--kiln-unknown"});
    return nvrtc.compile(call).log.find("--kiln-unknown") != std::string::npos;
  };
  const bool no_cache = accepts("--no-cache");
  call.options.resize(no_cache ? 1 : 0);
  const bool random_seed = accepts("--frandom-seed=1");
  const bool pch = try_pch && set_up_pch_heap(nvrtc);

  const Fd scratch(::memfd_create("warm-up", 0));
  begin_compile({.pch = scratch.get()});
  call.options = {"-arch=sm_80"};
  if (no_cache) call.options.emplace_back("--no-cache");
  if (pch) {
    call.options.push_back(std::string("--create-pch=") + kPchPath);
    call.header_names = {"empty.h"};
    call.header_texts = {""};
    call.source.insert(0, "#include <empty.h>\n");
  }
  const NvrtcOutput output = nvrtc.compile(call);
  begin_compile({});
  if (output.result != kNvrtcSuccess)
    throw std::runtime_error("a test compile failed: " + output.log);

  greeting.text(output.ptx).number(no_cache).number(random_seed).number(pch);
  const std::vector<int> architectures = nvrtc.architectures();
  greeting.number(architectures.size());
  for (const int architecture : architectures) greeting.number(static_cast<uint64_t>(architecture));
}

void run_jobs(const NvrtcLibrary& nvrtc, int socket) {
  while (std::optional<wire::Reader> job = wire::Reader::receive(socket)) {
    const NvrtcCall call = read_call(*job);
    Fd pch = job->take_attached();
    begin_compile({socket, job->texts(), call.working_directory, pch.get(), job->number() != 0});
    wire::Writer done;
    write_output(done.number(kDone), nvrtc.compile(call));
    done.send(socket);
    read_pch_ahead(std::move(pch));
    // An idle worker must not hold memory, nor keep on disk a file that the daemon has dropped.
    if (!wire::is_readable(socket, std::chrono::seconds(5))) give_back_pch_heap();
  }
}

}  // namespace
}  // namespace kiln::worker

int main(int argc, char** argv) {
  using namespace kiln;
  if (argc != 4) {
    std::fputs("kiln-worker is started by kilnd\n", stderr);
    return 2;
  }
  worker::choose_huge_pages();
  worker::serve([&](wire::Writer& greeting) {
    worker::prepare_file_calls();
    // NVRTC asks for its builtins by name alone, which finds them only if they are loaded.
    const NvrtcLibrary builtins(argv[2]);
    const NvrtcLibrary nvrtc(argv[1]);
    worker::warm_up(nvrtc, std::string_view(argv[3]) == "pch", greeting);
    return std::bind_front(worker::run_jobs, nvrtc);
  });
}
