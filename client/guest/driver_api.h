// The part of the CUDA driver's ABI that Kiln reads in a program's calls. It is declared here so
// that Kiln builds without the CUDA headers.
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

// The parameters of a kernel launch that a GPU's limits apply to.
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
  // Adds the launch's fields to `event`. Each tag is the path of a field in the Event of
  // client/run/explain/event.proto.
  void add_to(protocol::Message& event) const;
  bool operator<(const Launch& other) const { return members() < other.members(); }
};

// Whether a CUresult says that the driver cannot load an image.
bool is_load_error(int result);
// Whether a CUresult means that the driver refused a launch or an opt-in (an attribute that raises
// a kernel's limit). Any other error is left over from earlier work, or is about a handle.
bool is_launch_error(int result);

// Returns the bytes of the fatbin, cubin or PTX at `code`. The driver's API passes no size, so the
// size is found from the image itself. `code` may also point to the CUDA runtime's wrapper of a
// fatbin. The result is empty if `code` is null.
std::string_view image_at(const void* code);

}  // namespace kiln::guest
