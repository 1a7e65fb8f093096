// `kiln targets`: the daemon's toolchains, and the GPUs that it knows.
#include "client/commands/daemon.h"
#include "client/console/print.h"
#include "common/config/cuda_libraries.h"
#include "common/launch/devices.h"

namespace kiln::cli {

int targets(const Common& common) {
  const v1::ListToolchainsResponse response = Client(common.client).list_toolchains(common.call);
  if (common.json) {
    print_json(response);
    return kDone;
  }
  for (const v1::Toolchain& toolchain : response.toolchains()) {
    print(fmt::format("NVRTC {}{}, id {}\n  {}\n  {}\n", toolchain.version(),
                      toolchain.is_default() ? " (default)" : "", toolchain.id(),
                      printable(toolchain.library()), join(toolchain.targets(), " ")));
    if (!toolchain.no_pch_reason().empty())
      print(fmt::format("  no precompiled headers: {}\n", printable(toolchain.no_pch_reason())));
  }
  for (const CudaLibrary& library : {kNvJitLink, kNvFatbin}) {
    for (const v1::Toolchain& build : response.other_tools()) {
      if (build.tool() != library.tool) continue;
      print(fmt::format("{} {}, id {}\n  {}\n", library.label, build.version(), build.id(),
                        printable(build.library())));
    }
    if (std::ranges::count(response.other_tools(), library.tool, &v1::Toolchain::tool) == 0)
      print(
          fmt::format("{} is missing; NVIDIA's {} wheel has it\n", library.label, library.package));
  }
  std::vector<Row> rows = {{"GPU", "target", "SMs", "shared memory per block"}};
  for (const v1::Device& device : response.products()) {
    rows.push_back({device.name(), most_specific_target(sm_of(device)).name(),
                    device.sm_count() ? std::to_string(device.sm_count()) : "varies",
                    grouped(device.limits().shared_bytes_per_block_opt_in()) + " B"});
  }
  print_table(rows);
  return kDone;
}

}  // namespace kiln::cli
