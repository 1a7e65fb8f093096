#include "client/guest/explain/cupti.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <vector>

#include "client/guest/protocol.h"

namespace kiln::explaining {
namespace {

// Returns the CUPTI libraries to try. If the program has loaded a CUPTI, only that library is
// returned, since two in one process would clash.
std::vector<std::string> cupti_libraries() {
  std::vector<std::string> paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* found) {
        if (std::strstr(object->dlpi_name, "libcupti.so") == nullptr) return 0;
        static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
        return 1;
      },
      &paths);
  const char* listed = std::getenv(protocol::kCuptiVariable);
  if (!paths.empty() || listed == nullptr) return paths;
  std::istringstream list(listed);
  for (std::string path; std::getline(list, path, ':');) paths.push_back(path);
  return paths;
}

}  // namespace

std::string subscribe(Callback callback, std::span<const Call> calls) {
  constexpr int kDriverDomain = 1;
  constexpr int kMultipleSubscribers = 39;
  // `kiln run` has already said that it found no CUPTI.
  std::string problem;
  for (const std::string& path : cupti_libraries()) {
    void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    problem = "CUPTI cannot be loaded from " + path;
    if (library == nullptr) continue;
    auto* start =
        reinterpret_cast<int (*)(void**, Callback, void*)>(::dlsym(library, "cuptiSubscribe"));
    auto* enable = reinterpret_cast<int (*)(uint32_t, void*, int, Call)>(
        ::dlsym(library, "cuptiEnableCallback"));
    if (start == nullptr || enable == nullptr) continue;
    void* subscriber = nullptr;
    const int result = start(&subscriber, callback, nullptr);
    if (result == kMultipleSubscribers) return "CUPTI is taken by a profiler or another tool";
    problem = "CUPTI gave error " + std::to_string(result) + ", from " + path;
    if (result != 0) continue;
    // An old CUPTI refuses the calls that it does not know.
    for (const Call call : calls) enable(1, subscriber, kDriverDomain, call);
    return "";
  }
  return problem;
}

}  // namespace kiln::explaining
