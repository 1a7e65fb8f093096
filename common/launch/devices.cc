#include "common/launch/devices.h"

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/models.h"

namespace kiln {
namespace {

struct Product {
  std::string_view name;
  uint32_t sm;
  uint32_t sm_count;
  // Family names and what the driver prints, split by '|'.
  std::string_view aliases = {};
};

constexpr Product kProducts[] = {
    {"V100", 70, 80, "V100-SXM2|V100-PCIe|V100-SXM"},
    {"T4", 75, 40},
    {"RTX 2080 Ti", 75, 68},
    {"A100", 80, 108, "A100-SXM4|A100-PCIe|A100-SXM"},
    {"A30", 80, 56},
    {"A10", 86, 72},
    {"A10G", 86, 80},
    {"A40", 86, 84},
    {"RTX A6000", 86, 84, "A6000"},
    {"RTX 3090", 86, 82},
    {"Jetson AGX Orin", 87, 16, "AGX Orin"},
    {"Jetson Orin NX", 87, 8, "Orin NX"},
    {"Jetson Orin 8GB (Nano class)", 87, 8, "Jetson Orin Nano|Orin Nano|Jetson Orin 8GB"},
    // Every Orin module prints this name, so it says nothing of the SM count.
    {"Orin", 87, 0, "Jetson Orin|Orin (nvgpu)"},
    {"L4", 89, 58},
    {"L40", 89, 142},
    {"L40S", 89, 142},
    {"RTX 6000 Ada", 89, 142, "RTX 6000 Ada Generation"},
    {"RTX 4090", 89, 128},
    {"H100 SXM", 90, 132, "H100|H100 HBM3|H100 SXM5"},
    {"H100 PCIe", 90, 114},
    {"H100 NVL", 90, 132},
    {"H200", 90, 132, "H200 HBM3e|H200 SXM|H200 SXM5"},
    {"H20", 90, 78},
    {"GH200", 90, 132},
    {"B200", 100, 148},
    {"GB200", 100, 152},
    {"B300", 103, 148, "B300 SXM6 AC"},
    {"GB300", 103, 152},
    {"Vera Rubin NVL72", 107, 212, "VR NVL72|Vera Rubin|Rubin"},
    {"Jetson AGX Thor", 110, 20, "Thor|AGX Thor|Jetson Thor"},
    {"RTX 5060", 120, 30},
    {"RTX 5080", 120, 84},
    {"RTX 5090", 120, 170},
    {"RTX PRO 6000 Blackwell", 120, 188, "RTX PRO 6000|RTX PRO 6000 Blackwell Server Edition"},
    {"DGX Spark (GB10)", 121, 48, "DGX Spark|GB10"},
};

// Lower-case letters and digits, without brand words and, if asked, memory sizes.
std::string product_key(std::string_view name, bool drop_memory_size) {
  std::string spaced = lower(name);
  std::replace_if(
      spaced.begin(), spaced.end(), [](char c) { return !is_identifier_char(c) || c == '_'; }, ' ');
  std::string key;
  for (const std::string_view word : split(spaced, ' ')) {
    const bool memory_size = word.ends_with("gb") && is_digit(word[0]);
    if (word == "nvidia" || word == "geforce" || word == "tesla") continue;
    if (!memory_size || !drop_memory_size) key += word;
  }
  return key;
}

const Product* find_product(std::string_view name) {
  static const auto index = [] {
    std::unordered_map<std::string, const Product*> products;
    for (const Product& product : kProducts) {
      products.emplace(product_key(product.name, false), &product);
      for (const std::string_view alias : split(product.aliases, '|')) {
        products.emplace(product_key(alias, false), &product);
      }
    }
    return products;
  }();
  for (const bool drop_memory_size : {false, true}) {
    const auto found = index.find(product_key(name, drop_memory_size));
    if (found != index.end()) return found->second;
  }
  return nullptr;
}

v1::Device device_of_product(const Product& product) {
  v1::Device device = device_of_architecture(product.sm);
  device.set_name(std::string(product.name));
  device.set_sm_count(product.sm_count);
  return device;
}

v1::Error unknown_device(std::string_view name) {
  v1::Error error = make_error(v1::UNKNOWN_TARGET,
                               fmt::format("'{}' is not a GPU or a target that Kiln knows", name));
  if (lower(name).starts_with("native")) {
    error.set_message("'native' is resolved by the client, which has the GPU; the daemon has none");
  }
  if (split_targets(name).size() > 1 || contains(name, ";")) {
    add_fix(error, "name each by itself, as in --target 8.0,8.6,compute_90 or [\"8.0\", \"8.6\"]");
    return error;
  }
  if (architecture_of_model(fmt::format("{} Ada", name)))
    add_fix(error, "give its whole name, with 'Quadro', 'Ada' or 'PRO'");
  add_fix(error,
          "give a compute capability such as sm_90 or 9.0, or, for a part since Turing, the name "
          "that nvidia-smi prints");
  return error;
}

}  // namespace

std::vector<v1::Device> products() {
  std::vector<v1::Device> devices;
  for (const Product& product : kProducts) devices.push_back(device_of_product(product));
  return devices;
}

v1::Device device_of_architecture(uint32_t sm) {
  v1::Device device;
  device.set_name(Target{.sm = sm}.name());
  device.set_compute_capability(compute_capability(sm));
  const Architecture* architecture = find_architecture(sm);
  if (architecture == nullptr) return device;

  v1::DeviceLimits& limits = *device.mutable_limits();
  limits.set_shared_bytes_per_block(kDefaultSharedBytes);
  limits.set_shared_bytes_per_block_opt_in(architecture->shared_opt_in);
  limits.set_shared_bytes_per_sm(architecture->shared_opt_in + architecture->reserved_shared());
  limits.set_reserved_shared_bytes_per_block(architecture->reserved_shared());
  limits.set_registers_per_block(kRegistersPerSm);
  limits.set_registers_per_sm(kRegistersPerSm);
  limits.set_threads_per_block(kThreadsPerBlock);
  limits.set_threads_per_sm(architecture->threads_per_sm);
  limits.set_blocks_per_sm(architecture->blocks_per_sm);
  limits.set_blocks_per_cluster(std::min(kPortableCluster, architecture->non_portable_cluster));
  limits.set_blocks_per_cluster_non_portable(architecture->non_portable_cluster);
  return device;
}

v1::Device device_named(std::string_view name) {
  if (const std::optional<Target> target = parse_target(name)) {
    v1::Device device = device_of_architecture(target->sm);
    if (device.has_limits()) return device;
  } else if (const Product* product = find_product(name)) {
    return device_of_product(*product);
  } else if (const std::optional<uint32_t> sm = architecture_of_model(name)) {
    name = trim(name);
    consume(name, "NVIDIA ");
    v1::Device device = device_of_architecture(*sm);
    device.set_name(printable(name));
    return device;
  }
  throw Refusal(unknown_device(name));
}

v1::Device complete_device(const v1::Device& device) {
  const bool by_name = device.compute_capability().empty();
  v1::Device complete =
      by_name ? device_named(device.name()) : device_of_architecture(sm_of(device));
  v1::Device given = device;
  given.clear_compute_capability();
  if (by_name) given.clear_name();
  complete.MergeFrom(given);
  // The occupancy calculation divides by these limits, so an incomplete set counts as no limits.
  const v1::DeviceLimits& limits = complete.limits();
  if (limits.threads_per_sm() < kWarpSize || limits.registers_per_block() == 0 ||
      limits.shared_bytes_per_block_opt_in() == 0 || limits.threads_per_block() == 0) {
    complete.clear_limits();
  }
  return complete;
}

bool is_for_architecture(const std::string& name, uint32_t sm) {
  const std::optional<Target> target = parse_target(name);
  if (!target) return sm_of(device_named(name)) == sm;
  return target->sm == sm ||
         (target->suffix == 'f' && target->sm / 10 == sm / 10 && target->sm < sm);
}

uint32_t sm_of(const v1::Device& device) {
  const std::optional<Target> target = parse_target(device.compute_capability());
  if (!target) throw Refusal(unknown_device(device.compute_capability()));
  return target->sm;
}

std::string device_label(const v1::Device& device) {
  const std::string sm = Target{.sm = sm_of(device)}.name();
  return device.name() == sm ? sm : fmt::format("{} ({})", device.name(), sm);
}

}  // namespace kiln
