// Resolves "native" and "native:N" in a request, since only the client can see its own GPUs.
#pragma once

#include "common/launch/verdicts.h"

namespace kiln {

bool is_native(std::string_view name);
// Returns the local GPU that a native name stands for. Throws a Refusal if there is no such GPU.
v1::Device native_device_named(std::string_view name);
// Returns every local GPU, and at least one. Throws as native_device_named does.
std::vector<v1::Device> native_devices();
// Like native_device_named, but also takes a target or a GPU's name, such as "sm_90" or "h100".
v1::Device resolve_device(const std::string& name);
// Replaces each device that has a native name by the local GPU. Throws as native_device_named does.
void resolve_native(Repeated<v1::Device>& devices);

// A native target is sent in the request's `target_devices`, and the daemon returns the results for
// those devices after the results for all named targets. This class rewrites the request, and later
// puts the results back in the caller's order.
class NativeTargets {
 public:
  template <class Request>
  explicit NativeTargets(Request& request) {
    move_to_devices(*request.mutable_targets(), *request.mutable_target_devices());
    resolve_native(*request.mutable_devices());
  }

  template <class Result>
  void restore_order(Repeated<Result>& results) const {
    if (results.size() != static_cast<int>(positions_.size())) return;
    Repeated<Result> ordered;
    for (const int position : positions_) *ordered.Add() = std::move(results[position]);
    results.Swap(&ordered);
  }

  template <class Request>
  static bool in(const Request& request) {
    return std::ranges::any_of(request.targets(), is_native) ||
           std::ranges::any_of(request.devices(), is_native, &v1::Device::name);
  }

 private:
  void move_to_devices(Repeated<std::string>& targets, Repeated<v1::Device>& devices);

  // For each of the caller's targets, the index of its result in the response.
  std::vector<int> positions_;
};

}  // namespace kiln
