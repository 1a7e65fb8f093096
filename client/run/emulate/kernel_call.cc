#include "client/run/emulate/kernel_call.h"

#include "client/run/emulate/results.h"
#include "client/run/explain/diagnose.h"
#include "client/run/explain/event_fields.h"
#include "common/base/errors.h"
#include "common/binary/code_traits.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"
#include "common/launch/occupancy.h"
#include "common/launch/validate.h"

namespace kiln::emulating {
namespace {

// CUB and Thrust ask which image is running, and launch with the block that this image declares.
// The real GPU's image may declare another block than the named GPU's.
bool follows_its_image(const v1::Kernel& kernel) {
  const std::string_view name = kernel.display_name();
  const std::string_view scope = name.substr(0, name.find('<'));
  return kernel.max_threads_per_block() > 0 &&
         (has_word(scope, "cub") || has_word(scope, "thrust"));
}

}  // namespace

KernelCall::KernelCall(const Gpus& gpus, const Image& image, const protocol::Message& request,
                       Findings& findings)
    : gpus_(gpus),
      image_(image),
      request_(request),
      findings_(findings),
      subject_{request.text("kernel.name"), request.text("library")},
      kernel_(image.why_unknown.empty() ? image.find(subject_.kernel) : nullptr),
      event_(explaining::event_in(request)) {
  *event_.mutable_device() = gpus.named;
  v1::Kernel& kernel = *event_.mutable_kernel();
  if (kernel_ != nullptr) kernel = *kernel_;
  kernel.set_display_name(kernel.name().empty() ? "a kernel" : display_name(kernel.name()));
  if (request.number("is_node") != 0) kernel.clear_needs_cluster();
  if (event_.has_launch() && follows_its_image(kernel) && !image.twin)
    *event_.mutable_launch()->mutable_block() = make_dim3(kernel.max_threads_per_block());
}

uint32_t KernelCall::default_dynamic_shared_bytes() const {
  const v1::DeviceLimits& limits = gpus_.named.limits();
  const uint32_t fixed = event_.kernel().static_shared_bytes();
  // A kernel whose static part alone is past the default has opted in by being compiled.
  const uint32_t limit = fixed > limits.shared_bytes_per_block()
                             ? limits.shared_bytes_per_block_opt_in()
                             : limits.shared_bytes_per_block();
  return limit - std::min(limit, fixed);
}

protocol::Message KernelCall::attributes() const {
  protocol::Message reply;
  if (load_error() || !image_.why_unrunnable.empty()) return reply.add("is_unusable", 1);
  if (kernel_ == nullptr) return reply;
  uint64_t threads = largest_block(kernel_->registers(), gpus_.named.limits());
  if (kernel_->max_threads_per_block() > 0)
    threads = std::min<uint64_t>(threads, kernel_->max_threads_per_block());
  reply.add("0", static_cast<int64_t>(threads)).add("1", kernel_->static_shared_bytes());
  reply.add("3", kernel_->local_bytes()).add("4", kernel_->registers());
  reply.add("8", default_dynamic_shared_bytes());
  // Host code chooses its launches by the PTX and binary versions, so they must be those of the
  // code that really runs. A twin runs the named GPU's code.
  if (image_.twin) reply.add("5", image_.twin->compiled_for).add("6", sm_of(gpus_.named));
  return reply;
}

std::optional<v1::Error> KernelCall::load_error() const {
  const std::string& name = event_.kernel().display_name();
  if (std::optional<v1::Error> error = image_.load_error) {
    error->set_message(name + ": " + error->message());
    return error;
  }
  if (kernel_ != nullptr || !image_.why_unknown.empty()) return std::nullopt;
  v1::Error error =
      make_error(v1::KERNEL_NOT_FOUND,
                 fmt::format("{} is not in the image that {} would load, which is for {}", name,
                             device_label(gpus_.named), image_.named.target()));
  add_fix(error, "compile the kernel for that architecture too, or do not launch it there");
  return error;
}

int KernelCall::use(bool is_launch) {
  if (const std::optional<v1::Error> error = load_error()) return refuse(*error, is_launch);
  if (image_.why_unrunnable.empty()) return 0;
  findings_.cannot_run(subject_, image_.why_unrunnable);
  return kNotSupported;
}

int KernelCall::opt_in() {
  if (const int result = use()) return result;
  const std::optional<v1::Error> error = explaining::diagnose_opt_in(event_);
  // The driver accepts the opt-in of a stub, which fails only when it is launched.
  return error && error->code() == v1::SHARED_MEMORY_EXCEEDED ? refuse(*error, false) : 0;
}

std::optional<v1::Error> KernelCall::launch_error() const {
  explaining::Event event = event_;
  if (event.opted_in().max_dynamic_shared_size_bytes() == 0)
    event.mutable_opted_in()->set_max_dynamic_shared_size_bytes(default_dynamic_shared_bytes());
  if (!event.kernel().stub_message().empty())
    return stub_error(event.kernel(), image_.named.target());
  event.mutable_kernel()->clear_real_code_in();
  return explaining::diagnose_launch(event);
}

int KernelCall::launch() {
  if (image_.why_unknown.empty() && image_.why_unrunnable.empty())
    findings_.judged(request_.text("image"), subject_.kernel);
  if (const int result = use(true)) return result;
  if (const std::optional<v1::Error> error = launch_error()) return refuse(*error, true);
  if (!event_.kernel().real_code_in().empty()) {
    // No driver refuses this launch, so the program gets the real GPU's result.
    findings_.refused(subject_, event_.call() + " would succeed, and do nothing",
                      stub_error(event_.kernel(), image_.named.target()), true);
  }
  if (image_.stubs_on_real_gpu.contains(subject_.kernel)) {
    findings_.not_judged(subject_, "it has no working code for the real GPU");
    return kNotSupported;
  }
  if (!image_.why_unknown.empty()) findings_.not_judged(subject_, image_.why_unknown);
  // A plain run would have compiled this kernel for the real GPU, where it may have real code.
  if (image_.twin && may_be_guarded(event_.kernel()) && event_.kernel().parameter_bytes() > 0)
    findings_.not_judged(subject_, "it writes no memory, so a guard may have emptied it");
  if (event_.kernel().only_calls_unseen_code())
    findings_.not_judged(subject_, "all of its work is in a call that Kiln cannot follow");
  note_use_of_limits();
  return 0;
}

void KernelCall::note_use_of_limits() const {
  const v1::Kernel& kernel = event_.kernel();
  const v1::Launch& launch = event_.launch();
  const v1::DeviceLimits& limits = gpus_.named.limits();
  const auto threads = static_cast<uint32_t>(volume(block_of(launch, kernel)));
  findings_.used(subject_, "shared memory",
                 kernel.static_shared_bytes() + launch.dynamic_shared_bytes(),
                 limits.shared_bytes_per_block_opt_in());
  // The compiler spills so that a block within the kernel's own bound fits, on every GPU.
  if (kernel.max_threads_per_block() == 0 && !kernel.has_required_block()) {
    findings_.used(subject_, "registers", registers_per_block(kernel.registers(), threads),
                   limits.registers_per_block());
  }
  if (!launch.cooperative()) return;
  const v1::Occupancy resident =
      occupancy(kernel, gpus_.named, threads, launch.dynamic_shared_bytes());
  findings_.used(subject_, "resident blocks", volume(dims_of(launch.grid())),
                 uint64_t{resident.blocks_per_sm()} * gpus_.named.sm_count());
  if (gpus_.named.sm_count() == 0)
    findings_.not_judged(
        subject_,
        "its cooperative grid depends on the number of SMs: name a GPU, not an architecture");
}

void KernelCall::launch_failed() {
  const auto result = static_cast<int>(request_.number("code"));
  const int64_t real_opt_in = request_.number("real_opt_in");
  // An opt-in that the real GPU could not give in full was cut down to that GPU's limit.
  const bool was_cut = real_opt_in + request_.number("real_static_shared_bytes") >=
                       gpus_.real.limits().shared_bytes_per_block_opt_in();
  if (request_.number("has_opted_in") != 0) {
    event_.mutable_opted_in()->set_max_dynamic_shared_size_bytes(
        was_cut ? UINT32_MAX : static_cast<uint32_t>(std::max<int64_t>(real_opt_in, 1)));
  }
  if (const std::optional<v1::Error> error = launch_error()) {
    refuse(*error, true, result);
  } else {
    findings_.not_judged(subject_,
                         fmt::format("its launch is within the limits of {}, but the real "
                                     "GPU refused it, with {}",
                                     device_label(gpus_.named), result_name(result)));
  }
}

std::optional<uint32_t> KernelCall::blocks_per_sm() const {
  const int64_t threads = request_.number("threads");
  const int64_t shared_bytes = request_.number("shared_bytes");
  if (threads <= 0 || threads > INT32_MAX || shared_bytes < 0 || shared_bytes > INT32_MAX)
    return std::nullopt;
  // CUB's block is the real image's, and the named image's registers were not allotted for it.
  const v1::Kernel& kernel =
      follows_its_image(event_.kernel()) && !image_.twin ? v1::Kernel() : event_.kernel();
  return occupancy(kernel, gpus_.named, static_cast<uint32_t>(threads),
                   static_cast<uint32_t>(shared_bytes))
      .blocks_per_sm();
}

int KernelCall::refuse(v1::Error error, bool is_launch, int result) const {
  if (result == 0) result = driver_result(error.code());
  error.set_compute_capability(gpus_.named.compute_capability());
  findings_.refused(subject_, event_.call() + " gave " + result_name(result), error, is_launch);
  return result;
}

}  // namespace kiln::emulating
