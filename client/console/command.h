// What all commands share. A command returns its exit status, or throws: see `report_failures`.
#pragma once

#include "common/base/text.h"
#include "kiln/client.h"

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

struct LaunchFlags {
  // Each kernel gets the same launch.
  std::vector<std::string> kernels;
  v1::Launch launch;

  // Empty if no flag was given.
  std::vector<v1::Launch> launches() const {
    std::vector<v1::Launch> all;
    if (kernels.empty() && launch.ByteSizeLong() > 0) all.push_back(launch);
    for (const std::string& kernel : kernels)
      all.emplace_back(launch).set_kernel(require_utf8(kernel));
    return all;
  }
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

}  // namespace kiln::cli
