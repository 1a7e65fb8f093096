// The part of the driver's ABI that Kiln reads in a program's calls. It is restated so that Kiln
// builds with no CUDA.
#pragma once

#include <array>
#include <string_view>
#include <tuple>

#include "client/guest/protocol.h"

namespace kiln::guest {

using Shape = std::array<uint32_t, 3>;

// CUlaunchAttribute.
struct LaunchAttribute {
  static constexpr int kCooperative = 2;
  static constexpr int kClusterDimension = 4;

  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

// CUlaunchConfig.
struct LaunchConfig {
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  uint32_t attribute_count;
};

// All that the limits of a GPU have a say in.
struct Launch {
  Shape grid{};
  Shape block{};
  uint32_t shared_bytes = 0;
  // All zero if the launch names no cluster.
  Shape cluster{};
  bool cooperative = false;

  auto members() const { return std::tie(grid, block, shared_bytes, cluster, cooperative); }
  static Launch of(const LaunchConfig& config);
  void apply(const LaunchAttribute& attribute);
  // The tags are paths in the Event of client/run/explain/event.proto.
  void add_to(protocol::Message& event) const;
  bool operator<(const Launch& other) const { return members() < other.members(); }
};

// Whether a CUresult says that the driver cannot load an image.
bool is_load_error(int result);
// Whether a CUresult refuses a launch or an opt-in. Any other error is left over from earlier work,
// or is about a handle.
bool is_launch_error(int result);

// The fatbin, cubin or PTX at an address that the driver is given with no size. The address may
// also be the runtime's wrapper of a fatbin.
std::string_view image_at(const void* code);

}  // namespace kiln::guest
