#include "common/launch/launch_check.h"

#include <functional>

#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/architectures.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "common/launch/kernel_errors.h"
#include "common/launch/names.h"
#include "common/launch/occupancy.h"

namespace kiln {
namespace {

constexpr Dims kLargestBlock = {1024, 1024, 64};
constexpr Dims kLargestGrid = {INT32_MAX, 65535, 65535};
constexpr std::string_view kAxes = "xyz";

// A fix says what must change for the same work to fit. It never just says to lower the number,
// since a kernel that is given less than it was written for drops work or overruns memory.
constexpr std::string_view kSmallerBlock =
    "have the kernel do its work with at most {} threads per block: give each thread more of the "
    "work, or split it over more blocks";

// `advice` is a format string that takes `value`, which is usually the limit.
void add_numbered_fix(v1::Error& error, std::string_view advice, const std::string& setting,
                      uint64_t value) {
  // Pasted into --grid or --block, a comma would start another axis.
  const std::string number = setting.ends_with("_bytes") ? grouped(value) : std::to_string(value);
  add_fix(error, fmt::format(fmt::runtime(advice), number), setting, value);
}

[[noreturn]] void refuse_with_fix(v1::Error error, std::string_view advice,
                                  const std::string& setting, uint64_t value) {
  add_numbered_fix(error, advice, setting, value);
  throw Refusal(std::move(error));
}

std::string advice_for_long_axis(std::string_view shape, size_t axis, const std::string& setting) {
  std::string change = "write the kernel for a smaller cluster";
  if (shape == "block") {
    change = "give each thread more of the work, or split it over more blocks";
  } else if (shape == "grid") {
    change = axis == 0 ? "have each block loop over more of the work, or use several launches"
                       : "move this axis of the work to grid.x, have each block loop over more of "
                         "it, or use several launches";
  }
  return fmt::format("change the kernel's indexing so that the work fits a {} of at most {{}}: {}",
                     setting, change);
}

// Each check throws a Refusal, or adds what it learns to the verdict.
class LaunchCheck {
 public:
  LaunchCheck(const v1::Artifact& artifact, const v1::Kernel& kernel, const v1::Launch& launch,
              v1::Verdict& verdict)
      : artifact_(artifact),
        kernel_(kernel),
        launch_(launch),
        device_(verdict.device()),
        limits_(device_.limits()),
        verdict_(verdict),
        grid_(dims_of(launch.grid())),
        block_(block_of(launch, kernel)),
        cluster_(dims_of(launch.has_cluster() ? launch.cluster() : kernel.required_cluster())) {}

  void run() {
    *verdict_.mutable_grid() = make_dim3(grid_[0], grid_[1], grid_[2]);
    *verdict_.mutable_block() = make_dim3(block_[0], block_[1], block_[2]);
    check_stub();
    check_block();
    check_axes(v1::INVALID_GRID, "grid", grid_, kLargestGrid);
    if (!device_.has_limits()) {
      verdict_.add_not_checked("Kiln has no limits for " + device_label(device_));
      return;
    }
    check_shared_memory();
    check_launch_bounds();
    check_registers();
    check_local_memory();
    check_cluster();
    const v1::Occupancy resident =
        occupancy(kernel_, device_, threads(), verdict_.dynamic_shared_bytes());
    if (launch_.cooperative()) check_cooperative(resident.blocks_per_sm());
    if (kernel_.synchronizes_grid() && !launch_.cooperative()) {
      verdict_.add_warnings(name() +
                            " has a barrier for the whole grid, which traps if it is reached in a "
                            "launch that is not cooperative (--cooperative)");
    }
    // PTX is judged as if it took no registers and no static memory, so this would be too high.
    if (is_assembled()) *verdict_.mutable_occupancy() = resident;
  }

 private:
  const std::string& name() const { return kernel_.display_name(); }
  uint32_t threads() const { return static_cast<uint32_t>(volume(block_)); }
  bool is_assembled() const { return artifact_.kind() == v1::CUBIN; }

  // Says on which architectures the check would pass, and whether this binary loads there.
  void add_targets_where(v1::Error& error,
                         const std::function<bool(const Architecture&)>& passes) const {
    for (const Architecture& other : architectures()) {
      if (!other.suggested || !passes(other)) continue;
      const Target built = target_of(artifact_);
      const bool loads = runs_on(built, other.sm) && !doubt_on_tegra(built, other.sm);
      *(loads ? error.add_fits_on() : error.add_fits_if_compiled_for()) =
          Target{.sm = other.sm}.name();
    }
  }

  void check_axes(v1::ErrorCode code, std::string_view shape, const Dims& dims,
                  const Dims& largest) const {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (dims[axis] >= 1 && dims[axis] <= largest[axis]) continue;
      const std::string setting = fmt::format("{}.{}", shape, kAxes[axis]);
      const v1::Error error =
          make_error(code,
                     fmt::format("{} is launched with a {} of {}, but that must be from 1 to {}",
                                 name(), setting, dims[axis], largest[axis]),
                     dims[axis], largest[axis]);
      if (dims[axis] == 0) {
        refuse_with_fix(error, "skip a launch that has no work; an axis that is not used is {}",
                        setting, 1);
      }
      refuse_with_fix(error, advice_for_long_axis(shape, axis, setting), setting, largest[axis]);
    }
  }

  void check_stub() {
    if (!kernel_.stub_message().empty()) throw Refusal(stub_error(kernel_, artifact_.target()));
    if (!kernel_.real_code_in().empty())
      verdict_.add_warnings(stub_error(kernel_, artifact_.target()).message());
    if (kernel_.only_calls_unseen_code()) verdict_.add_not_checked(kUnseenCode);
  }

  void check_block() const {
    check_axes(v1::INVALID_BLOCK, "block", block_, kLargestBlock);
    const uint32_t most = device_.has_limits() ? limits_.threads_per_block() : kThreadsPerBlock;
    if (threads() > most) {
      refuse_with_fix(
          make_error(
              v1::INVALID_BLOCK,
              fmt::format(
                  "{} is launched with a block of {}, which has {} threads, but the limit is {}",
                  name(), dims_text(block_), threads(), most),
              threads(), most),
          kSmallerBlock, "threads_per_block", most);
    }
    const Dims required = dims_of(kernel_.required_block());
    if (kernel_.has_required_block() && block_ != required) {
      refuse_with_fix(
          make_error(v1::INVALID_BLOCK,
                     fmt::format("{} was compiled for a block of exactly {}, not {}", name(),
                                 dims_text(required), dims_text(block_)),
                     threads(), volume(required)),
          "use a block of " + dims_text(required) + ", and work out the grid for that block",
          "threads_per_block", volume(required));
    }
  }

  uint64_t requested_dynamic_shared(uint64_t room) const {
    if (launch_.dynamic_shared_max()) return room;
    if (!launch_.has_dynamic_shared_symbol()) return launch_.dynamic_shared_bytes();
    // A constant's value is read from the cubin.
    if (!is_assembled()) return 0;
    const int64_t value = find_constant(artifact_, launch_.dynamic_shared_symbol());
    if (value < 0 || value > UINT32_MAX) {
      throw Refusal(
          v1::SHARED_MEMORY_EXCEEDED,
          fmt::format(
              "{} is launched with {} for its shared memory, but its value {} is not a valid size",
              name(), launch_.dynamic_shared_symbol(), value));
    }
    return static_cast<uint64_t>(value);
  }

  void check_shared_memory() {
    const uint64_t limit = limits_.shared_bytes_per_block_opt_in();
    const uint64_t fixed = kernel_.static_shared_bytes();
    const uint64_t room = limit - std::min(limit, fixed);
    const uint64_t dynamic = requested_dynamic_shared(room);
    const uint64_t total = fixed + dynamic;
    verdict_.set_dynamic_shared_bytes(static_cast<uint32_t>(dynamic));
    if (total <= limit) {
      // A kernel whose static part alone is past the default has opted in by being compiled.
      const uint64_t by_default = limits_.shared_bytes_per_block();
      const bool opt_in = total > by_default && fixed <= by_default;
      verdict_.mutable_attributes()->set_max_dynamic_shared_size_bytes(
          opt_in ? verdict_.dynamic_shared_bytes() : 0);
      return;
    }
    v1::Error error = make_error(
        v1::SHARED_MEMORY_EXCEEDED,
        fmt::format("{} needs {} B of shared memory per block, but {} allows {} B: {} B over",
                    name(), grouped(total), device_label(device_), grouped(limit),
                    grouped(total - limit)),
        total, limit);
    add_shared_memory_parts(error, fixed, dynamic);
    add_targets_where(error,
                      [&](const Architecture& other) { return other.shared_opt_in >= total; });
    if (fixed > limit) {
      refuse_with_fix(error, kLessStaticSharedMemory, "static_shared_bytes", limit);
    }
    refuse_with_fix(
        error,
        "change the kernel to need at most {} B of dynamic shared memory, with smaller tiles or "
        "fewer stages; launched with less than it needs, it would overrun its memory",
        "dynamic_shared_bytes", room);
  }

  void check_launch_bounds() const {
    const uint32_t bound = kernel_.max_threads_per_block();
    if (bound == 0 || threads() <= bound) return;
    refuse_with_fix(
        make_error(v1::LAUNCH_BOUNDS_EXCEEDED,
                   fmt::format("{} has __launch_bounds__({}), but the block has {} threads", name(),
                               bound, threads()),
                   threads(), bound),
        "raise the bound, or " + std::string(kSmallerBlock), "threads_per_block",
        std::min(bound, largest_block(kernel_.registers(), limits_)));
  }

  void check_registers() const {
    const uint64_t needed = registers_per_block(kernel_.registers(), threads());
    if (needed <= limits_.registers_per_block()) return;
    v1::Error error = make_error(
        v1::REGISTERS_EXCEEDED,
        fmt::format("{} uses {} registers per thread, so {} threads take {} as allocated, but {} "
                    "has {} per block",
                    name(), kernel_.registers(), threads(), grouped(needed), device_label(device_),
                    grouped(limits_.registers_per_block())),
        needed, limits_.registers_per_block());
    const uint32_t block = largest_block(kernel_.registers(), limits_);
    add_numbered_fix(error, kSmallerBlock, "threads_per_block", block);
    refuse_with_fix(error,
                    "cap registers at {} (--maxrregcount or __launch_bounds__); the block stays as "
                    "it is, and the compiler spills the rest",
                    "registers", register_cap(threads(), limits_));
  }

  void check_local_memory() {
    const uint32_t bytes = kernel_.local_bytes();
    if (bytes == 0) return;
    const std::string usage =
        fmt::format("{} uses {} B of local memory per thread", name(), grouped(bytes));
    if (bytes > kLocalBytesPerThread) {
      refuse_with_fix(
          make_error(v1::LOCAL_MEMORY_EXCEEDED,
                     fmt::format("{}, but the limit is {} B", usage, grouped(kLocalBytesPerThread)),
                     bytes, kLocalBytesPerThread),
          "change the kernel to need at most {} B of stack: move its large arrays to global memory",
          "local_bytes", kLocalBytesPerThread);
    }
    if (!kernel_.has_spill_store_bytes()) {
      verdict_.add_warnings(usage + ", for its stack or for register spills");
    } else if (kernel_.spill_store_bytes() + kernel_.spill_load_bytes() == 0) {
      verdict_.add_warnings(usage + ", for its stack; no registers are spilled");
    } else {
      verdict_.add_warnings(fmt::format("{}, and spills registers: {} B of stores, {} B of loads",
                                        usage, grouped(kernel_.spill_store_bytes()),
                                        grouped(kernel_.spill_load_bytes())));
    }
  }

  void check_cluster_declaration() const {
    const Dims required = dims_of(kernel_.required_cluster());
    if (kernel_.has_required_cluster() && cluster_ != required) {
      refuse_with_fix(make_error(v1::INVALID_CLUSTER,
                                 fmt::format("{} was compiled for a cluster of exactly {}, not {}",
                                             name(), dims_text(required), dims_text(cluster_)),
                                 volume(cluster_), volume(required)),
                      "use a cluster of " + dims_text(required) +
                          ", which the kernel was written for, or change its __cluster_dims__",
                      "blocks_per_cluster", volume(required));
    }
    if (kernel_.needs_cluster() && !kernel_.has_required_cluster() && !launch_.has_cluster()) {
      v1::Error error =
          make_error(v1::INVALID_CLUSTER,
                     name() + " declares __cluster_dims__(), but the launch has no cluster");
      add_fix(error, "give a cluster size (--cluster)");
      throw Refusal(error);
    }
    if (const uint64_t blocks = volume(cluster_); kernel_.needs_block_pairs() && blocks % 2 != 0) {
      refuse_with_fix(
          make_error(
              v1::INVALID_CLUSTER,
              fmt::format("{} uses tcgen05 with cta_group::2, which works on pairs of blocks "
                          "within a cluster, but {}",
                          name(),
                          blocks == 1 ? "the launch has no cluster"
                                      : fmt::format("its cluster has {}", blocks)),
              blocks, 2),
          "use a cluster of {} blocks (--cluster)", "blocks_per_cluster", 2);
    }
  }

  void check_cluster_size() const {
    const uint64_t blocks = volume(cluster_);
    const uint32_t device_limit = std::max(1U, limits_.blocks_per_cluster_non_portable());
    const uint32_t own_limit = kernel_.max_blocks_per_cluster();
    const bool own = own_limit != 0 && own_limit < device_limit;
    const uint32_t limit = own ? own_limit : device_limit;
    if (blocks <= limit) return;
    const std::string who = own ? "its __launch_bounds__" : device_label(device_);
    v1::Error error = make_error(
        v1::INVALID_CLUSTER,
        fmt::format("{} is launched with a cluster of {}, which has {} blocks, but {} {}", name(),
                    dims_text(cluster_), blocks, who,
                    device_limit == 1 ? "has no clusters" : fmt::format("allows {}", limit)),
        blocks, limit);
    add_targets_where(error, [&](const Architecture& other) {
      return other.non_portable_cluster >= blocks && (own_limit == 0 || own_limit >= blocks);
    });
    refuse_with_fix(
        error,
        device_limit == 1
            ? "use a variant of the kernel that needs no cluster, or a GPU that has them"
            : "change the kernel to share its work among at most {} blocks per cluster, "
              "with more work for each block or more clusters",
        "blocks_per_cluster", limit);
  }

  void check_cluster() {
    check_axes(v1::INVALID_CLUSTER, "cluster", cluster_, kLargestGrid);
    check_cluster_declaration();
    check_cluster_size();
    if (kernel_.grid_counts_clusters()) {
      Dims largest = kLargestGrid;
      for (size_t axis = 0; axis < 3; ++axis) largest[axis] /= cluster_[axis];
      check_axes(v1::INVALID_GRID, "grid", grid_, largest);
    } else {
      check_grid_holds_whole_clusters();
    }
    verdict_.mutable_attributes()->set_non_portable_cluster_size_allowed(
        volume(cluster_) > std::max(1U, limits_.blocks_per_cluster()));
  }

  void check_grid_holds_whole_clusters() const {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (grid_[axis] % cluster_[axis] == 0) continue;
      const uint32_t below = grid_[axis] / cluster_[axis] * cluster_[axis];
      const uint32_t above = below + cluster_[axis];
      const std::string setting = fmt::format("grid.{}", kAxes[axis]);
      refuse_with_fix(
          make_error(v1::INVALID_CLUSTER,
                     fmt::format(
                         "{} is launched with a {} of {}, which is no multiple of the cluster's {}",
                         name(), setting, grid_[axis], cluster_[axis]),
                     grid_[axis], cluster_[axis]),
          above <= kLargestGrid[axis]
              ? "round " + setting +
                    " up to {}, and have the kernel skip the work of the added blocks"
              : advice_for_long_axis("grid", axis, setting),
          setting, above <= kLargestGrid[axis] ? above : below);
    }
  }

  void check_cooperative(uint32_t blocks_per_sm) {
    if (device_.sm_count() == 0) {
      verdict_.add_not_checked(fmt::format(
          "whether the cooperative grid is resident: {} has no SM count, so name a GPU (--device)",
          device_label(device_)));
      return;
    }
    const uint64_t blocks = volume(grid_) * (kernel_.grid_counts_clusters() ? volume(cluster_) : 1);
    const uint64_t resident = uint64_t{blocks_per_sm} * device_.sm_count();
    if (blocks > resident) {
      refuse_with_fix(
          make_error(
              v1::COOPERATIVE_GRID_TOO_LARGE,
              fmt::format("the cooperative grid of {} must be resident at once: it has {} blocks, "
                          "but {} holds {} ({} on each of {} SMs)",
                          name(), blocks, device_label(device_), resident, blocks_per_sm,
                          device_.sm_count()),
              blocks, resident),
          "have the kernel do its work with at most {} blocks, each of which loops over its share",
          "blocks", resident);
    }
    if (launch_.has_cluster() || kernel_.has_required_cluster()) {
      verdict_.add_not_checked(
          "whether a cooperative grid of clusters is resident: that depends on how the SMs of "
          "the individual GPU are grouped");
    }
  }

  const v1::Artifact& artifact_;
  const v1::Kernel& kernel_;
  const v1::Launch& launch_;
  const v1::Device& device_;
  const v1::DeviceLimits& limits_;
  v1::Verdict& verdict_;
  Dims grid_;
  Dims block_;
  Dims cluster_;
};

}  // namespace

void check_launch(const v1::Artifact& artifact, const v1::Kernel& kernel, const v1::Launch& launch,
                  v1::Verdict& verdict) {
  LaunchCheck(artifact, kernel, launch, verdict).run();
}

}  // namespace kiln
