// Lets tunings.py fetch the tuning of a fusion just when XLA looks for its file, which XLA does
// with `access`. Only then is the fusion's fingerprint known.
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "client/guest/drop_in/dlsym.h"

namespace kiln::dropin {
namespace {

using Access = int(const char*, int);
using Fetch = void(const char* path);

// tunings.py gives XLA folders whose names start with this.
constexpr const char* kTuningFolder = "/kiln-xla-tunings-";

std::atomic<Fetch*> fetch_tuning;
std::atomic<Access*> real_access;

// A signal handler may call `access`, but not dlsym.
[[gnu::constructor]] void find_real_access() { next_definition(real_access, "access"); }

}  // namespace

extern "C" [[gnu::visibility("default")]] void KilnFetchXlaTuningsWith(Fetch* fetch) {
  fetch_tuning = fetch;
}

[[gnu::visibility("default")]] int hooked_access(const char*, int) asm("access");

int hooked_access(const char* path, int mode) {
  Fetch* const fetch = fetch_tuning;
  if (fetch != nullptr && path != nullptr && std::strstr(path, kTuningFolder) != nullptr) {
    const int saved = errno;
    fetch(path);
    errno = saved;
  }
  return next_definition(real_access, "access")(path, mode);
}

}  // namespace kiln::dropin
