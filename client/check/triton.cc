#include "client/check/triton.h"

#include <google/protobuf/struct.pb.h>

#include "common/base/errors.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/devices.h"
#include "common/nvrtc/source_text.h"

namespace kiln::checking {
namespace {

using google::protobuf::Value;

[[noreturn]] void refuse_metadata(std::string_view problem) {
  throw Refusal(v1::INVALID_CUBIN,
                fmt::format("the JSON file beside it cannot be read: {}", problem));
}

uint32_t as_count(const Value& value, std::string_view key) {
  if (value.has_null_value()) return 0;
  if (!value.has_number_value() || value.number_value() < 0 || value.number_value() > UINT32_MAX)
    refuse_metadata(fmt::format("'{}' is not a valid count", key));
  return static_cast<uint32_t>(value.number_value());
}

// Triton's cache does not keep a kernel's constants, but its IR shows the sizes that they gave.
std::vector<std::string> tiles_in(std::string_view ir) {
  constexpr size_t kMaxShown = 3;
  std::vector<std::string> dots;
  std::vector<std::string> ranges;
  const auto add = [](std::vector<std::string>& found, const std::string& text) {
    if (found.size() < kMaxShown && !has(found, text)) found.push_back(text);
  };
  for (const std::string_view line : split(ir, '\n')) {
    if (const auto end = between(line, "tt.make_range {end = ", " "))
      add(ranges, fmt::format("arange {}", *end));
    if (!contains(line, " tt.dot ")) continue;
    const auto left = between(line, ": tensor<", ">");
    const auto right = between(line, "* tensor<", ">");
    if (left && right) add(dots, fmt::format("dot {} by {}", *left, *right));
  }
  return dots.empty() ? ranges : dots;
}

std::string config_of(uint32_t warps, uint32_t stages, uint32_t blocks, std::string_view ir) {
  constexpr size_t kMaxLength = 200;
  std::vector<std::string> parts;
  const auto add = [&](uint32_t count, std::string_view noun) {
    parts.push_back(counted(count, noun));
  };
  add(warps, "warp");
  if (stages > 0) add(stages, "stage");
  if (blocks > 1) add(blocks, "CTA");
  std::ranges::move(tiles_in(ir), std::back_inserter(parts));
  return valid_utf8(shortened(join(parts, ", "), kMaxLength));
}

}  // namespace

std::optional<TritonMetadata> read_triton_metadata(const TritonFiles& files) {
  if (!files.json) return std::nullopt;
  const std::string json = repair_text(*files.json).value_or(*files.json);
  if (trim(json).empty()) refuse_metadata("it is empty");
  Value root;
  try {
    from_json(json, root);
  } catch (const ServiceError&) {
    refuse_metadata("it is cut short, or is not JSON in UTF-8");
  }
  const auto& fields = root.struct_value().fields();
  for (const char* key : {"shared", "num_warps"}) {
    if (fields.contains(key)) continue;
    // Other programs keep JSON files of their own beside cubins.
    if (!files.is_cached && (!root.has_struct_value() || !fields.empty())) return std::nullopt;
    refuse_metadata(fmt::format("it has no '{}'", key));
  }
  const auto count = [&](const char* key) {
    return fields.contains(key) ? as_count(fields.at(key), key) : 0;
  };
  TritonMetadata metadata{
      .shared_bytes = count("shared"),
      .warps = count("num_warps"),
      .cluster = {std::max(1U, count("num_ctas")), 1, 1},
      .tensor_memory_columns = count("tmem_size"),
      .config = config_of(count("num_warps"), count("num_stages"), count("num_ctas"), files.ir),
      .is_cached = files.is_cached};
  if (fields.contains("cluster_dims") &&
      fields.at("cluster_dims").list_value().values_size() == 3) {
    Dims dims{};
    std::ranges::transform(fields.at("cluster_dims").list_value().values(), dims.begin(),
                           [](const Value& size) { return as_count(size, "cluster_dims"); });
    if (volume(dims) > 1) metadata.cluster = dims;
  }
  return metadata;
}

v1::Launch TritonMetadata::complete(v1::Launch launch, const v1::Kernel& kernel) const {
  if (launch.dynamic_shared_case() == v1::Launch::DYNAMIC_SHARED_NOT_SET)
    launch.set_dynamic_shared_bytes(shared_bytes);
  if (!launch.has_block() && !kernel.has_required_block())
    *launch.mutable_block() = make_dim3(std::min(warps, UINT32_MAX / kWarpSize) * kWarpSize);
  if (!launch.has_cluster() && !kernel.has_required_cluster() && volume(cluster) > 1)
    *launch.mutable_cluster() = make_dim3(cluster[0], cluster[1], cluster[2]);
  return launch;
}

void TritonMetadata::check_tensor_memory(v1::Verdict& verdict) const {
  const Architecture* architecture = find_architecture(sm_of(verdict.device()));
  if (verdict.has_error() || architecture == nullptr ||
      tensor_memory_columns <= architecture->tensor_memory_columns()) {
    return;
  }
  verdict.set_status(v1::Verdict::REFUSED);
  verdict.clear_attributes();
  verdict.clear_occupancy();
  *verdict.mutable_error() =
      tensor_memory_error(verdict.display_name(), tensor_memory_columns,
                          architecture->tensor_memory_columns(), verdict.device());
}

v1::Error tensor_memory_error(const std::string& kernel, uint64_t columns, uint64_t limit,
                              const v1::Device& device) {
  v1::Error error =
      make_error(v1::TENSOR_MEMORY_EXCEEDED,
                 fmt::format("{} needs {} columns of tensor memory, but {} has {}", kernel,
                             grouped(columns), device_label(device), grouped(limit)),
                 columns, limit);
  error.set_compute_capability(device.compute_capability());
  add_fix(error,
          fmt::format(
              "change the kernel to need at most {} columns, with smaller blocks or fewer stages",
              limit),
          "tensor_memory_columns", limit);
  return error;
}

}  // namespace kiln::checking
