// Builds the HTML and Markdown report of `kiln warm`.
#include <set>

#include "client/check/report/page_builder.h"
#include "client/console/print.h"
#include "client/console/results.h"
#include "client/warm/groups.h"
#include "client/warm/warm_report.h"
#include "common/launch/validate.h"

namespace kiln::cli {
namespace {

// Adds a cell for each kernel. If the item has launches, adds only the kernels that they name.
void add_kernels(const WarmItem& item, const v1::TargetResult& result, const v1::Device& device,
                 PageBuilder& builder) {
  const int column = builder.column_for(device, column_of(item, result, device));
  const v1::Artifact& artifact = result.artifact();
  for (const v1::Kernel& kernel : artifact.kernels()) {
    v1::CheckedKernel checked;
    *checked.mutable_kernel() = kernel;
    checked.set_chosen_image(result.target());
    checked.set_status(artifact.kind() == v1::PTX ? v1::CheckedKernel::FROM_PTX
                                                  : v1::CheckedKernel::HAS_CUBIN);
    for (const v1::Verdict& verdict : result.verdicts()) {
      if (verdict.device().name() == device.name() && verdict.kernel() == kernel.name())
        *checked.add_verdicts() = verdict;
    }
    if (checked.verdicts().empty() && !item.request.launches().empty()) continue;
    if (!kernel.stub_message().empty()) {
      checked.set_status(v1::CheckedKernel::STUB);
      *checked.mutable_error() = stub_error(kernel, result.target());
    }
    checked.set_accepted(first_refusal(checked.verdicts()) != nullptr &&
                         is_tolerated(item, result));
    // Only `kiln check` fails a kernel that does nothing.
    if (!checked.has_error() && first_refusal(checked.verdicts()) == nullptr)
      checked.set_accepted(!kernel.real_code_in().empty());
    builder.add(checked, device, column);
  }
}

void add_variant(const WarmItem& item, const v1::CompileResponse& response, PageBuilder& builder) {
  builder.start_group(item.name);
  for (const v1::TargetResult& result : response.results()) {
    std::set<std::string> columns;
    const auto add_column = [&](const v1::Device& device) {
      if (columns.insert(column_of(item, result, device)).second)
        add_kernels(item, result, device, builder);
    };
    for (const v1::Verdict& verdict : result.verdicts()) add_column(verdict.device());
    if (item.request.devices().empty()) add_column(result.device());
  }
  // These errors concern a whole target, which did not compile, does not load, or lacks a kernel.
  for (const v1::TargetResult& result : response.results()) {
    const auto add_failure = [&](const v1::Error& error, const v1::Device& device,
                                 const std::string& label) {
      builder.add_failure(error, is_tolerated(item, result), builder.column_for(device, label));
    };
    if (result.has_error())
      add_failure(result.error(), result.device(), target_label(result.target(), result.device()));
    for (const v1::Verdict& verdict : result.verdicts()) {
      if (verdict.has_error() && verdict.kernel().empty())
        add_failure(verdict.error(), verdict.device(), column_of(item, result, verdict.device()));
    }
  }
}

}  // namespace

page::Page page_of(const WarmRun& run, const std::string& title, bool passed) {
  PageBuilder builder(title, "variant");
  for (size_t i = 0; i < run.items.size(); ++i) {
    add_variant(run.items[i], run.results[i].response(), builder);
    if (const v1::TargetResult& fatbin = run.results[i].response().fatbin(); fatbin.has_error())
      builder.add_note(valid_utf8(run.items[i].name) + ": " + describe(fatbin.error()));
    if (!run.results[i].has_response())
      builder.add_note(fmt::format("error: {}: {}", valid_utf8(run.items[i].name),
                                   run.results[i].status_message()));
  }
  for (const v1::Error& error : unserved_gpus(run.items, run.results))
    builder.add_note(describe(error));
  return builder.finish(passed);
}

}  // namespace kiln::cli
