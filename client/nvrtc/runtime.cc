#include "client/nvrtc/runtime.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "client/nvrtc/relay_protocol.h"

namespace kiln::dropin {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void say_once(const char* line) {
  static std::atomic<bool> said = false;
  if (!said.exchange(true)) std::fprintf(stderr, "kiln: %s\n", line);
}

std::string own_path() {
  Dl_info info{};
  return ::dladdr(reinterpret_cast<void*>(&own_path), &info) != 0 ? info.dli_fname : "";
}

const NvrtcLibrary* find_real_library() {
  const std::string own = own_path();
  const size_t slash = own.rfind('/');
  const std::string name = "/libnvrtc.so" + own.substr(own.rfind('.'));
  for (const std::string& path :
       {variable(kRealLibraryVariable), own.substr(0, slash + 1) + kRealLibraryLink,
        variable("CUDA_HOME") + "/lib64" + name, "/usr/local/cuda/lib64" + name}) {
    // Resolved, so that the library finds its builtins beside itself.
    const std::unique_ptr<char, void (*)(void*)> resolved(::realpath(path.c_str(), nullptr),
                                                          &std::free);
    try {
      if (resolved) return new NvrtcLibrary(resolved.get());
    } catch (const std::runtime_error& problem) {
      say_once(problem.what());
    }
  }
  say_once("the real NVRTC cannot be found; start the program with `kiln run`");
  return nullptr;
}

}  // namespace

// No lock, which a fork could leave held. Two threads may both load it, which does no harm.
const NvrtcLibrary* real_library() {
  static std::atomic<const NvrtcLibrary*> library = nullptr;
  if (library == nullptr) library = find_real_library();
  return library;
}

void load_builtins() {
  if (const std::string path = variable(kBuiltinsVariable); !path.empty())
    ::dlopen(path.c_str(), RTLD_LAZY);
}

std::optional<NvrtcOutput> compile_through_relay(NvrtcCall call, const std::string& reason_not_to) {
  try {
    const Fd relay = wire::connect_to(variable(kRelayVariable));
    if (!relay) throw wire::Broken("no relay");
    // As NVRTC does, this prefers $PWD where that names the same folder.
    const std::unique_ptr<char, void (*)(void*)> folder(::get_current_dir_name(), &std::free);
    call.working_directory = folder ? folder.get() : "";
    wire::Writer request;
    request.text(reason_not_to);
    if (reason_not_to.empty()) write_call(request, call);
    request.send(relay.get());
    wire::Reader reply = wire::Reader::expect_soon(relay.get());
    if (reply.number() != 0) return read_output(reply);
  } catch (const wire::Broken&) {
    say_once("compiling with the real NVRTC: `kiln run` is not there to relay to the daemon");
  }
  return std::nullopt;
}

}  // namespace kiln::dropin
