// kiln-nvfatbin-worker LIBRARY: the process in which nvFatbin runs.
//   job:    for each image, whether it is PTX, its architecture and its bytes
//   output: an nvFatbinResult, and the fatbin or the result's text
#include <cstdio>

#include "common/base/shared_library.h"
#include "server/run/worker/protocol.h"
#include "server/run/worker/serve.h"

namespace kiln::worker {
namespace {

int pack(const SharedLibrary& library, wire::Reader& job, std::string& fatbin) {
  void* handle = nullptr;
  int result =
      library.invoke("nvFatbinCreate", &handle, static_cast<const char**>(nullptr), size_t{0});
  for (uint64_t left = job.number(); left > 0 && result == 0; --left) {
    const bool is_ptx = job.number() != 0;
    const std::string architecture = job.text();
    const std::string image = job.text();
    result = is_ptx ? library.invoke("nvFatbinAddPTX", handle, image.c_str(), image.size() + 1,
                                     architecture.c_str(), "", "")
                    : library.invoke("nvFatbinAddCubin", handle, image.data(), image.size(),
                                     architecture.c_str(), "");
  }
  size_t size = 0;
  if (result == 0) result = library.invoke("nvFatbinSize", handle, &size);
  fatbin.resize(size);
  return result != 0 ? result : library.invoke("nvFatbinGet", handle, fatbin.data());
}

void run_job(const SharedLibrary& library, int socket) {
  std::optional<wire::Reader> job = wire::Reader::receive(socket);
  if (!job) return;
  std::string text;
  const int result = pack(library, *job, text);
  if (result != 0)
    text = reinterpret_cast<const char* (*)(int)>(library.symbol("nvFatbinGetErrorString"))(result);
  wire::Writer().number(kDone).number(static_cast<uint64_t>(result)).text(text).send(socket);
}

}  // namespace
}  // namespace kiln::worker

int main(int argc, char** argv) {
  using namespace kiln;
  if (argc != 2) {
    std::fputs("kiln-nvfatbin-worker is started by kilnd\n", stderr);
    return 2;
  }
  worker::serve(
      [&](wire::Writer&) { return std::bind_front(worker::run_job, SharedLibrary(argv[1])); });
}
