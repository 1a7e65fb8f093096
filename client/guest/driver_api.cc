#include "client/guest/driver_api.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace kiln::guest {
namespace {

template <class T>
T read_at(const void* start, size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(start) + offset, sizeof value);
  return value;
}

void add_shape(protocol::Message& event, const std::string& tag, const Shape& sizes) {
  event.add(tag + ".x", sizes[0]).add(tag + ".y", sizes[1]).add(tag + ".z", sizes[2]);
}

}  // namespace

Launch Launch::of(const LaunchConfig& config) {
  Launch launch{config.grid, config.block, config.shared_bytes};
  if (config.attributes == nullptr) return launch;
  for (const LaunchAttribute& attribute : std::span(config.attributes, config.attribute_count))
    launch.apply(attribute);
  return launch;
}

void Launch::apply(const LaunchAttribute& attribute) {
  if (attribute.id == LaunchAttribute::kCooperative) cooperative = attribute.value[0] != 0;
  if (attribute.id == LaunchAttribute::kClusterDimension)
    std::copy_n(attribute.value.begin(), cluster.size(), cluster.begin());
}

void Launch::add_to(protocol::Message& event) const {
  add_shape(event, "launch.grid", grid);
  add_shape(event, "launch.block", block);
  if (cluster != Shape{}) add_shape(event, "launch.cluster", cluster);
  event.add("launch.dynamic_shared_bytes", shared_bytes);
  event.add("launch.cooperative", cooperative ? 1 : 0);
}

bool is_load_error(int result) {
  // Invalid image, no binary for the GPU, invalid PTX, no JIT compiler, PTX too new, JIT off.
  return std::ranges::count(std::array{200, 209, 218, 221, 222, 223}, result) > 0;
}

bool is_launch_error(int result) {
  // Invalid value, out of resources, cooperative launch too large, invalid cluster size.
  return std::ranges::count(std::array{1, 701, 720, 912}, result) > 0;
}

std::string_view image_at(const void* code) {
  constexpr uint32_t kWrapperMagic = 0x466243b1;
  constexpr uint32_t kFatbinMagic = 0xba55ed50;
  const auto starts_with = [&](uint32_t magic) {
    return std::strncmp(static_cast<const char*>(code), reinterpret_cast<const char*>(&magic), 4) ==
           0;
  };
  if (code != nullptr && starts_with(kWrapperMagic)) code = read_at<const void*>(code, 8);
  const auto* bytes = static_cast<const char*>(code);
  if (code == nullptr) return {};
  if (starts_with(kFatbinMagic)) return {bytes, 16 + read_at<uint64_t>(code, 8)};
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return bytes;
  const auto header = read_at<Elf64_Ehdr>(code, 0);
  return {bytes, std::max(header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize,
                          header.e_phoff + uint64_t{header.e_phnum} * header.e_phentsize)};
}

}  // namespace kiln::guest
