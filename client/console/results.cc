#include "client/console/results.h"

#include "client/console/diagnostics.h"
#include "client/console/print.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "common/launch/occupancy.h"

namespace kiln::cli {
namespace {

std::string words_of(const std::string& enum_name) {
  return replace_all(lower(enum_name), "_", " ");
}

std::string origin_text(const v1::TargetResult& result, std::string_view made) {
  switch (result.origin()) {
    case v1::COMPILED:
      return fmt::format("{} in {:.2f} s", made, result.artifact().compile_seconds());
    case v1::JOINED: return "shared another caller's compile";
    default: return fmt::format("cached ({})", words_of(v1::Origin_Name(result.origin())));
  }
}

std::string acceptance_text(const v1::Verdict& verdict) {
  const std::string device = device_label(verdict.device());
  const bool certain = verdict.status() == v1::Verdict::ACCEPTED;
  if (verdict.kernel().empty()) return (certain ? "loads on " : "may load on ") + device;
  std::string text = fmt::format("{} {} on {}", printable(verdict.display_name()),
                                 certain ? "fits" : "may fit", device);
  if (!verdict.has_occupancy()) return text;
  text +=
      fmt::format(": {} B dynamic shared, {} per SM ({:.0f}% occupancy, limited by {})",
                  grouped(verdict.dynamic_shared_bytes()),
                  counted(verdict.occupancy().blocks_per_sm(), "block"),
                  100 * verdict.occupancy().fraction(), occupancy_limits_text(verdict.occupancy()));
  if (const uint32_t bytes = verdict.attributes().max_dynamic_shared_size_bytes()) {
    text += fmt::format("\n    opt in: MAX_DYNAMIC_SHARED_SIZE_BYTES = {}", bytes);
  }
  if (verdict.attributes().non_portable_cluster_size_allowed())
    text += "\n    opt in: NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 1";
  return text;
}

}  // namespace

std::string target_label(const std::string& target, const v1::Device& device) {
  return device.name().empty() || device.name().starts_with("sm_")
             ? printable(target)
             : printable(fmt::format("{} ({})", device.name(), target));
}

std::string resources_text(const v1::Kernel& kernel) {
  std::string text = fmt::format("{} registers, {} B static shared", kernel.registers(),
                                 grouped(kernel.static_shared_bytes()));
  if (kernel.local_bytes() > 0) text += fmt::format(", {} B local", grouped(kernel.local_bytes()));
  if (kernel.spill_store_bytes() + kernel.spill_load_bytes() > 0) {
    text += fmt::format(", {} B of spill stores, {} B of spill loads",
                        grouped(kernel.spill_store_bytes()), grouped(kernel.spill_load_bytes()));
  }
  return text;
}

void print_kernels(const v1::Artifact& artifact) {
  for (const v1::Kernel& kernel : artifact.kernels()) {
    std::string line = "  " + kernel.display_name();
    if (artifact.kind() == v1::CUBIN) line += ": " + resources_text(kernel);
    if (kernel.name() != kernel.display_name()) line += fmt::format(" [{}]", kernel.name());
    print(printable(line));
  }
  if (!artifact.unread_reason().empty()) {
    print_error("warning: its kernels cannot be listed or checked: " + artifact.unread_reason());
  } else if (artifact.kernels().empty() && artifact.loadable() && artifact.kind() != v1::FATBIN) {
    print_error("warning: the program has no kernels");
  }
}

bool print_verdicts(const Repeated<v1::Verdict>& verdicts) {
  for (const v1::Verdict& verdict : verdicts) {
    if (verdict.has_error()) {
      print_error(describe(verdict.error()));
      continue;
    }
    print("  " + acceptance_text(verdict));
    if (verdict.has_block()) {
      const Dims block = dims_of(verdict.block());
      print(fmt::format("    checked: grid {}, block {}{}", dims_text(dims_of(verdict.grid())),
                        dims_text(block), volume(block) == 1 ? " (one thread; see --block)" : ""));
    }
    for (const std::string& open : verdict.not_checked()) print("    not checked: " + open);
    for (const std::string& warning : verdict.warnings()) print_error("warning: " + warning);
  }
  return first_refusal(verdicts) != nullptr;
}

void print_result(const v1::TargetResult& result, std::string_view made, bool full_log) {
  const std::string label = target_label(result.target(), result.device());
  if (result.has_error()) {
    print(label + ": refused");
    return print_failure(result.error(), result.diagnostics(), full_log);
  }
  print_diagnostics(result.diagnostics(), full_log);
  const v1::Artifact& artifact = result.artifact();
  print(fmt::format("{}: {}, {} B of {}{}", label, origin_text(result, made),
                    grouped(artifact.binary_bytes()),
                    words_of(v1::OutputKind_Name(artifact.kind())),
                    artifact.loadable() ? "" : " (not loadable)"));
  for (const v1::TargetResult::Source& source : result.sources()) {
    print(fmt::format("  {}: {}", printable(source.name()),
                      source.origin() == v1::COMPILED ? "compiled" : "cached"));
  }
  if (!result.not_cached_reason().empty())
    print_error("note: this is not cached, since " + result.not_cached_reason());
  print_kernels(artifact);
  print_verdicts(result.verdicts());
}

std::string refusal_text(const v1::Error& error) {
  const std::string& code = v1::ErrorCode_Name(error.code());
  return error.has_required() && error.required() > error.limit()
             ? fmt::format("{} ({} > {})", code, grouped(error.required()), grouped(error.limit()))
             : code;
}

}  // namespace kiln::cli
