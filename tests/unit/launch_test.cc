#include "client/run/emulate/results.h"
#include "common/base/parallel.h"
#include "common/launch/devices.h"
#include "common/launch/validate.h"
#include "tests/unit/support.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Case {
  std::string target;
  uint32_t dynamic = 0;
  uint32_t fixed = 0;
  uint32_t registers = 32;
  std::string block = "128";
  std::string grid = "1";
  std::string cluster;
  bool cooperative = false;
  std::string device;

  v1::Verdict verdict() const {
    v1::Artifact artifact;
    artifact.set_target(target);
    artifact.set_loadable(true);
    v1::Kernel& kernel = *artifact.add_kernels();
    kernel.set_name("k");
    kernel.set_display_name("k");
    kernel.set_registers(registers);
    kernel.set_static_shared_bytes(fixed);
    v1::Launch launch;
    launch.set_dynamic_shared_bytes(dynamic);
    launch.set_cooperative(cooperative);
    *launch.mutable_block() = *parse_dim3(block);
    *launch.mutable_grid() = *parse_dim3(grid);
    if (!cluster.empty()) *launch.mutable_cluster() = *parse_dim3(cluster);
    return validate_launch(artifact, launch, device_named(device.empty() ? target : device));
  }
  v1::Error error() const { return verdict().error(); }
};

TEST(Launch, SharedMemoryPastTheLimitIsRefusedWithTheNumbers) {
  const v1::Error error = Case{"sm_86", 106496}.error();
  EXPECT_EQ(error.code(), v1::SHARED_MEMORY_EXCEEDED);
  EXPECT_EQ(error.required(), 106496U);
  EXPECT_EQ(error.limit(), 101376U);
  EXPECT_THAT(error.message(), HasSubstr("5,120 B over"));
  EXPECT_EQ((Case{"sm_80", 106496}.verdict().status()), v1::Verdict::ACCEPTED);
}

TEST(Launch, OnlyTargetsWithRoomAreOffered) {
  const v1::Error error = Case{"sm_120", 168128}.error();
  EXPECT_THAT(error.message(), HasSubstr("66,752 B over"));
  EXPECT_THAT(error.fits_on(), ElementsAre());
  EXPECT_THAT(error.fits_if_compiled_for(),
              AllOf(Contains("sm_90"), Contains("sm_100"), Not(Contains("sm_80"))));
}

TEST(Launch, StaticAndDynamicCountTogether) {
  const v1::Error error = Case{"sm_86", 101120, 512}.error();
  EXPECT_THAT(describe(error), HasSubstr("static 512 B + dynamic 101,120 B"));
  EXPECT_EQ(error.fixes(0).value(), 100864U);
  EXPECT_EQ((Case{"sm_86", 100864, 512}.verdict().status()), v1::Verdict::ACCEPTED);
}

TEST(Launch, AnyStaticMemoryMakesTheDefaultSizeNeedAnOptIn) {
  EXPECT_EQ((Case{"sm_80", 49152, 4}.verdict().attributes().max_dynamic_shared_size_bytes()),
            49152U);
  EXPECT_EQ((Case{"sm_80", 49152, 0}.verdict().attributes().max_dynamic_shared_size_bytes()), 0U);
}

TEST(Launch, TooManyRegistersOffersABlockAndACap) {
  const v1::Error error = Case{.target = "sm_90", .registers = 162, .block = "512"}.error();
  ASSERT_EQ(error.code(), v1::REGISTERS_EXCEEDED);
  EXPECT_EQ(error.fixes(0).value(), 384U);
  EXPECT_EQ(error.fixes(1).value(), 128U);
}

TEST(Launch, TheOfferedBlockIsTheLargestThatFits) {
  for (uint32_t registers = 65; registers <= 255; ++registers) {
    Case launch{.target = "sm_80", .registers = registers, .block = "1024"};
    const uint64_t offered = launch.error().fixes(0).value();
    launch.block = std::to_string(offered);
    EXPECT_FALSE(launch.verdict().has_error()) << registers;
    launch.block = std::to_string(offered + 1);
    EXPECT_EQ(launch.error().code(), v1::REGISTERS_EXCEEDED) << registers;
  }
}

TEST(Launch, ABadAxisIsNamed) {
  const v1::Error error = Case{.target = "sm_90", .grid = "1x65536"}.error();
  EXPECT_EQ(error.code(), v1::INVALID_GRID);
  EXPECT_THAT(error.message(), AllOf(HasSubstr("grid.y"), HasSubstr("65535")));
  EXPECT_EQ((Case{.target = "sm_90", .grid = "0"}.error().code()), v1::INVALID_GRID);
  for (const char* block : {"0", "1025", "1x1x65", "32x33", "4294967295x4294967295x2"}) {
    EXPECT_EQ((Case{.target = "sm_90", .block = block}.error().code()), v1::INVALID_BLOCK) << block;
  }
}

TEST(Launch, ALargeClusterNeedsTheOptInAndTheGpu) {
  Case launch{.target = "sm_90", .grid = "16", .cluster = "16"};
  EXPECT_TRUE(launch.verdict().attributes().non_portable_cluster_size_allowed());
  for (const char* target : {"sm_110", "sm_80"}) {
    launch.target = target;
    EXPECT_EQ(launch.error().code(), v1::INVALID_CLUSTER);
  }
}

TEST(Launch, ACooperativeGridNeedsAnSmCount) {
  Case launch{.target = "sm_90", .block = "1024", .grid = "265", .cooperative = true};
  EXPECT_EQ(launch.verdict().status(), v1::Verdict::NOT_CHECKED);
  launch.device = "h100";
  EXPECT_EQ(launch.error().code(), v1::COOPERATIVE_GRID_TOO_LARGE);
  EXPECT_EQ(launch.error().limit(), 264U);
}

TEST(Launch, ABinaryLoadsOnlyWhereItsTargetAllows) {
  const auto loads_on = [](const char* target) {
    std::vector<std::string> devices;
    for (const char* device : {"sm_80", "sm_86", "sm_90", "sm_100", "sm_103", "sm_120", "sm_121"}) {
      if (!Case{.target = target, .device = device}.verdict().has_error())
        devices.emplace_back(device);
    }
    return devices;
  };
  EXPECT_THAT(loads_on("sm_80"), ElementsAre("sm_80", "sm_86"));
  EXPECT_THAT(loads_on("sm_86"), ElementsAre("sm_86"));
  EXPECT_THAT(loads_on("sm_100a"), ElementsAre("sm_100"));
  EXPECT_THAT(loads_on("sm_100f"), ElementsAre("sm_100", "sm_103"));
  EXPECT_THAT(loads_on("sm_120f"), ElementsAre("sm_120", "sm_121"));
}

TEST(Devices, EveryProductIsKnownByItsNameAndByWhatTheDriverPrints) {
  for (auto row : read_csv("gpus.csv")) {
    const v1::Device device = device_named(row["product"]);
    EXPECT_EQ(device.compute_capability(), row["cc"]) << row["product"];
    EXPECT_EQ(std::to_string(device.sm_count()), row["sm_count"]) << row["product"];
    for (const std::string_view printed : split(row["device_name_seen"], '|')) {
      EXPECT_EQ(device_named(printed).compute_capability(), row["cc"]);
    }
  }
}

TEST(Devices, LimitsAreThoseOfTheTable) {
  for (auto row : read_csv("arch_limits.csv")) {
    const v1::DeviceLimits limits = device_named(row["cc"]).limits();
    EXPECT_THAT(
        (std::array{limits.shared_bytes_per_block_opt_in(), limits.shared_bytes_per_sm(),
                    limits.threads_per_sm(), limits.blocks_per_sm()}),
        ElementsAre(std::stoul(row["smem_per_block_optin"]), std::stoul(row["smem_per_sm"]),
                    std::stoul(row["max_threads_per_sm"]), std::stoul(row["max_blocks_per_sm"])))
        << row["cc"];
  }
}

class Oracle : public InFolder {
 protected:
  std::vector<v1::Artifact> build_probes() {
    const auto builds = read_csv("launch-oracle/h100_kernels.csv");
    const std::unique_ptr<Service> service = start_service(2);
    const std::atomic<bool> never = false;
    std::vector<v1::Artifact> artifacts(builds.size());
    parallel_for(builds.size(), 2, [&](size_t i) {
      v1::CompileRequest request;
      request.add_targets(builds[i].at("arch"));
      request.mutable_program()->set_source(read_file(data_file("launch-oracle/probe.cu")));
      for (const std::string_view option : split(builds[i].at("options"), ' '))
        request.mutable_program()->add_options(std::string(option));
      artifacts[i] = service->compile(request, {never}).results(0).artifact();
      v1::Kernel& kernel = artifacts[i].mutable_kernels()->at(0);
      EXPECT_EQ(std::to_string(kernel.static_shared_bytes()), builds[i].at("static_smem")) << i;
      // Another compiler allocates other registers than those that the driver saw.
      if (artifacts[i].cuda_version() != 13000)
        return kernel.set_registers(std::stoul(builds[i].at("registers")));
      EXPECT_EQ(std::to_string(kernel.registers()), builds[i].at("registers")) << i;
      EXPECT_EQ(std::to_string(kernel.local_bytes()), builds[i].at("local_bytes")) << i;
    });
    return artifacts;
  }
};

TEST_F(Oracle, EveryLaunchAgreesWithAnH100) {
  const std::vector<v1::Artifact> artifacts = build_probes();
  const auto launches = read_csv("launch-oracle/h100_launches.csv");
  ASSERT_EQ(launches.size(), 3200U);
  for (auto row : launches) {
    v1::Launch launch;
    *launch.mutable_grid() = parse_dim3(row["grid"]).value();
    *launch.mutable_block() = parse_dim3(row["block"]).value();
    if (!row["cluster"].empty()) *launch.mutable_cluster() = parse_dim3(row["cluster"]).value();
    launch.set_dynamic_shared_bytes(std::stoul(row["dynamic_smem"]));
    launch.set_cooperative(row["cooperative"] == "1");
    const v1::Verdict verdict =
        validate_launch(artifacts.at(std::stoul(row["kernel"])), launch, device_named("h100"));
    SCOPED_TRACE(testing::PrintToString(row) + verdict.error().message());

    ASSERT_EQ(!verdict.has_error(), row["driver"] == "SUCCESS");
    if (verdict.has_error()) {
      // `kiln run --as` refuses with this code.
      const int result = emulating::driver_result(verdict.error().code());
      EXPECT_EQ(emulating::result_name(result),
                "CUDA_ERROR_" + replace_all(row["driver"], "SET_ATTRIBUTE_", ""));
      continue;
    }
    EXPECT_EQ(std::to_string(verdict.occupancy().blocks_per_sm()), row["blocks_per_sm"]);
    EXPECT_EQ(verdict.attributes().ByteSizeLong() == 0, row["without_opt_in"] == "SUCCESS");
  }
}

}  // namespace
}  // namespace kiln
