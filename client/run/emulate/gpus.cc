#include "client/run/emulate/gpus.h"

#include "client/console/command.h"
#include "client/guest/protocol.h"
#include "client/run/supervisor.h"
#include "client/sdk/cpp/native.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

using cli::UsageError;

constexpr std::pair<std::string_view, std::string_view> kDriverNames[] = {
    {"V100", "Tesla V100-SXM2-16GB"},
    {"T4", "Tesla T4"},
    {"A100", "NVIDIA A100-SXM4-40GB"},
    {"RTX 6000 Ada", "NVIDIA RTX 6000 Ada Generation"},
    {"H100 SXM", "NVIDIA H100 80GB HBM3"},
    {"GH200", "NVIDIA GH200 480GB"},
    {"B300", "NVIDIA B300 SXM6 AC"},
    {"Vera Rubin NVL72", "NVIDIA VR NVL72"},
    {"Jetson AGX Thor", "NVIDIA Thor"},
    {"RTX PRO 6000 Blackwell", "NVIDIA RTX PRO 6000 Blackwell Server Edition"},
    {"DGX Spark (GB10)", "NVIDIA GB10"}};

std::string driver_name_of(std::string_view typed, const std::string& product) {
  typed = trim(typed);
  if (typed.starts_with("NVIDIA ") || typed.starts_with("Tesla ")) return printable(typed);
  for (const auto& [name, driver_name] : kDriverNames) {
    if (name == product) return std::string(driver_name);
  }
  if (contains(product, "Orin")) return "Orin";
  const bool is_geforce = product.size() > 4 && product.starts_with("RTX ") && is_digit(product[4]);
  return (is_geforce ? "NVIDIA GeForce " : "NVIDIA ") + product;
}

protocol::Message describe_real_gpu() try {
  const std::vector<v1::Device> devices = native_devices();
  const v1::Device& smallest = *std::ranges::min_element(devices, {}, &v1::Device::sm_count);
  for (const v1::Device& other : devices) {
    if (sm_of(other) == sm_of(smallest)) continue;
    return protocol::Message().add(
        "problem", fmt::format("--as needs GPUs of one architecture, but there are {} and {}: "
                               "choose with CUDA_VISIBLE_DEVICES",
                               device_label(smallest), device_label(other)));
  }
  return protocol::Message().add("device", smallest.SerializeAsString());
} catch (const Refusal& refusal) {
  return protocol::Message().add(
      "problem",
      fmt::format("--as needs a real GPU to run the program on ({}). With no GPU, use `kiln "
                  "check PATH --device GPU`, which reads a wheel or a library",
                  refusal.error().message()));
}

v1::Device real_gpu() {
  std::pair<Fd, Fd> ends = wire::socket_pair();
  const cli::Child child([&] { describe_real_gpu().send(ends.second.get()); });
  ends.second.close();
  const std::optional<protocol::Message> reply = protocol::Message::receive(ends.first.get());
  if (!reply)
    throw UsageError("--as needs a GPU, but the driver crashed when it was asked for one");
  v1::Device device;
  if (reply->has("problem") || !device.ParseFromString(reply->text("device")))
    throw UsageError(reply->text("problem"));
  return device;
}

}  // namespace

uint32_t Gpus::shown_sm_count() const {
  return named.sm_count() == 0 ? real.sm_count() : std::min(named.sm_count(), real.sm_count());
}

Gpus find_gpus(const std::string& name) {
  Gpus gpus;
  try {
    gpus.named = device_named(name);
  } catch (const Refusal& refusal) {
    throw UsageError("--as: " + refusal.error().message() + "; `kiln targets` lists the GPUs");
  }
  if (!gpus.named.has_limits())
    throw UsageError("--as: Kiln has no limits for " + device_label(gpus.named));
  gpus.real = real_gpu();
  gpus.driver_name = driver_name_of(name, gpus.named.name());
  return gpus;
}

}  // namespace kiln::emulating
