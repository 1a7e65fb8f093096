#include "client/warm/prebuilt.h"

#include "client/sdk/cpp/native.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/budget.h"
#include "common/launch/devices.h"
#include "kiln/check.h"

namespace kiln::cli {
namespace {

std::string target_name(const std::string& gpu, const v1::Device& device) {
  return parse_target(gpu).value_or(most_specific_target(sm_of(device))).name();
}

void add_checked_kernel(const v1::CheckedKernel& kernel, v1::TargetResult& result) {
  if (kernel.has_error()) throw Refusal(kernel.error());
  if (kernel.status() == v1::CheckedKernel::COMPILED_AT_RUN_TIME)
    throw Refusal(v1::NO_KERNEL_IMAGE, "Triton compiled it for another GPU");
  v1::Artifact& artifact = *result.mutable_artifact();
  artifact.set_target(kernel.chosen_image());
  artifact.set_loadable(true);
  if (kernel.status() == v1::CheckedKernel::FROM_PTX) artifact.set_kind(v1::PTX);
  *artifact.add_kernels() = kernel.kernel();
  result.mutable_verdicts()->MergeFrom(kernel.verdicts());
}

v1::TargetResult check_on_gpu(const WarmItem& item, const std::string& name) {
  v1::TargetResult result;
  result.set_target(name);
  try {
    const v1::Device& device = *result.mutable_device() = resolve_device(name);
    result.set_target(target_name(name, device));
    v1::CheckRequest request;
    request.add_paths(item.binary.native());
    *request.add_devices() = device;
    *request.mutable_launches() = item.request.launches();
    const v1::CheckResponse response = kiln::check(request);
    if (response.has_error()) throw Refusal(response.error());
    for (const v1::LibraryCheck& library : response.libraries()) {
      if (library.has_error()) throw Refusal(library.error());
      for (const v1::CheckedKernel& kernel : library.devices(0).kernels())
        add_checked_kernel(kernel, result);
    }
    // Only the response's own verdicts say that a lone cubin lacks the kernel, or is not linked.
    if (first_refusal(response.verdicts()) != nullptr)
      *result.mutable_verdicts() = response.verdicts();
    apply_budget(item.request.budget(), result);
  } catch (const Refusal& refusal) {
    result.clear_artifact();
    result.clear_verdicts();
    *result.mutable_error() = refusal.error();
  }
  return result;
}

// Checks the binary on each of the request's devices, or on the target if there are no devices.
v1::TargetResult try_prebuilt(const WarmItem& item, const v1::SelectRequest& request, int target) {
  v1::TargetResult result = check_on_gpu(item, request.targets(target));
  const auto suits = [&](const std::string& name) {
    return is_native(name) || is_for_architecture(name, sm_of(result.device()));
  };
  if (item.has_own_targets && std::ranges::none_of(item.request.targets(), suits)) {
    *result.mutable_error() =
        make_error(v1::INCOMPATIBLE_DEVICE, "it is only for " + join(item.request.targets(), ", "));
    return result;
  }
  const std::string name = result.target();
  for (const v1::Device& device : request.devices()) {
    result = check_on_gpu(item, device.name());
    if (error_of(result) != nullptr) break;
  }
  result.set_target(name);
  return result;
}

// Goes through the items in order. The daemon has rejected the compiled items before its choice, so
// the first compiled item with no rejection is that choice, unless a prebuilt item fits earlier.
void select_for_target(const std::vector<WarmItem>& items, const v1::SelectRequest& request,
                       int target, v1::Selection& selection) {
  Repeated<v1::Selection::Loss> compiled_losses;
  compiled_losses.Swap(selection.mutable_rejected());
  int next = 0;
  for (uint32_t index = 0; index < items.size(); ++index) {
    const WarmItem& item = items[index];
    if (item.binary.empty() && next == compiled_losses.size()) {
      if (!selection.has_error()) selection.set_variant_index(index);
      return;
    }
    if (item.binary.empty()) {
      *selection.add_rejected() = compiled_losses[next++];
      continue;
    }
    v1::TargetResult result = try_prebuilt(item, request, target);
    if (const v1::Error* error = error_of(result)) {
      v1::Selection::Loss& loss = *selection.add_rejected();
      loss.set_variant(item.name);
      *loss.mutable_error() = *error;
      continue;
    }
    if (!request.omit_binary()) result.mutable_artifact()->set_binary(read_file(item.binary));
    selection.clear_error();
    selection.set_variant(item.name);
    selection.set_variant_index(index);
    *selection.mutable_result() = std::move(result);
    return;
  }
}

}  // namespace

v1::BatchResult check_prebuilt(const WarmItem& item, bool with_binary) {
  v1::BatchResult checked;
  checked.set_id(valid_utf8(item.name));
  for (const std::string& name : item.request.targets()) {
    v1::TargetResult& result = *checked.mutable_response()->add_results() =
        check_on_gpu(item, name);
    if (with_binary && result.has_artifact() && fs::is_regular_file(item.binary))
      result.mutable_artifact()->set_binary(read_file(item.binary));
  }
  return checked;
}

void select_among_prebuilt(const std::vector<WarmItem>& items, const v1::SelectRequest& request,
                           v1::SelectResponse& response) {
  if (std::ranges::all_of(items, &fs::path::empty, &WarmItem::binary)) return;
  for (int target = 0; target < request.targets_size(); ++target) {
    if (request.variants().empty()) {
      const std::string& name = request.targets(target);
      v1::Selection& none = *response.add_selections();
      *none.mutable_device() = resolve_device(name);
      none.set_target(target_name(name, none.device()));
      *none.mutable_error() =
          make_error(v1::NO_VARIANT_FITS, "no variant fits on " + none.target());
    }
    v1::Selection& selection = *response.mutable_selections(target);
    if (selection.has_device()) select_for_target(items, request, target, selection);
  }
}

}  // namespace kiln::cli
