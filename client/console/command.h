// The types that all commands share. A command returns its exit status, or throws an exception that
// `report_failures` turns into a message and a status.
#pragma once

#include "common/base/text.h"
#include "common/launch/verdicts.h"
#include "kiln/client.h"

namespace kiln::cli {

enum Exit { kDone = 0, kRefused = 1, kUsage = 2, kServiceFailed = 3 };

// Thrown if the command line, or a file that it names, cannot be used.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The flags that are not specific to one command.
struct Common {
  ClientOptions client;
  CallOptions call;
  bool json = false;
  bool full_log = false;
  std::string toolchain;
  std::string nvrtc;

  // Returns the toolchain that requests should name: the id of the --nvrtc library if that flag was
  // given, and otherwise `toolchain`. Throws as Client::use_nvrtc does.
  std::string toolchain_for(Client& connected) const {
    return nvrtc.empty() ? toolchain : connected.use_nvrtc(nvrtc, call);
  }
};

struct LaunchFlags {
  // The kernels to check. `launch` applies to each of them.
  std::vector<std::string> kernels;
  v1::Launch launch;

  // Returns a launch for each kernel, or no launch if no launch flag was given.
  Repeated<v1::Launch> launches() const {
    Repeated<v1::Launch> all;
    if (kernels.empty() && launch.ByteSizeLong() > 0) *all.Add() = launch;
    for (const std::string& kernel : kernels)
      (*all.Add() = launch).set_kernel(require_utf8(kernel));
    return all;
  }
};

struct GpuFlags {
  std::vector<std::string> targets;
  std::vector<std::string> devices;

  // Replaces the request's targets or devices, if the flags give any.
  template <class Request>
  void apply_to(Request& request) const {
    if (!targets.empty()) request.mutable_targets()->Assign(targets.begin(), targets.end());
    if (!devices.empty()) request.clear_devices();
    for (const std::string& device : devices) request.add_devices()->set_name(device);
  }
};

}  // namespace kiln::cli
