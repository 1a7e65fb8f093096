#include "client/run/emulate/emulator.h"

#include "client/run/emulate/kernel_call.h"
#include "client/run/emulate/results.h"
#include "client/run/explain/diagnose.h"
#include "client/run/explain/event_fields.h"
#include "common/base/errors.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::emulating {
namespace {

using protocol::Message;

// The CUjit_target for which the named GPU's driver would compile this PTX.
int64_t jit_target(const v1::Artifact& ptx, const v1::Device& named) {
  const char suffix = target_of(ptx).suffix;
  return sm_of(named) + (suffix == 'a' ? 0x10000 : suffix == 'f' ? 0x20000 : 0);
}

}  // namespace

Emulator::Emulator(cli::Session& session, Gpus gpus, fs::path scratch)
    : session_(session), gpus_(std::move(gpus)), scratch_(std::move(scratch)) {}

void Emulator::serve(cli::Call& /*call*/, const Message& request, int socket) {
  Message reply;
  try {
    reply = answer(request);
  } catch (const std::exception& problem) {
    findings_.not_judged({request.text("kernel.name"), request.text("library")},
                         fmt::format("Kiln failed: {}", problem.what()));
  }
  reply.send(socket);
}

Message Emulator::answer(const Message& request) {
  const std::string& question = request.text("question");
  if (question == "load") return load(request);
  if (question == "cluster_size")
    return Message().add("blocks", gpus_.named.limits().blocks_per_cluster_non_portable());
  if (has(std::array{"kernel", "use", "opt_in", "launch", "launch_failed", "occupancy"}, question))
    return answer_on_kernel(request);
  if (question == "assembled") {
    twins_.add_from_ptxas(request);
  } else if (question == "compiled") {
    twins_.add_from_ptx(request.text("cubin"), request.text("ptx"));
  } else if (question == "linked") {
    images_.add_linked(request.text("cubin"));
  } else {
    note(request);
  }
  return {};
}

Message Emulator::load(const Message& request) {
  const std::string id = images_.add(request.text("bytes"));
  const std::shared_ptr<const Image> image = images_.find(id);
  // When Triton loads a kernel, the calling library is only Triton's launcher. So the source file
  // is named instead, if it is known.
  const Subject subject{.library = image->source.empty() ? request.text("library") : image->source};
  const bool is_module = request.number("is_library") == 0;
  Message reply;
  reply.add("image", id).add("library", subject.library);
  if (image->twin) reply.add("twin", image->twin->code);
  if (image->load_error && is_module) {
    const int result = driver_result(image->load_error->code());
    findings_.refused(subject, request.text("call") + " gave " + result_name(result),
                      *image->load_error, false);
    reply.add("result", result);
  } else if (!image->why_unrunnable.empty() && is_module) {
    const auto& kernels = image->named.kernels();
    findings_.cannot_run({kernels.size() == 1 ? kernels[0].name() : "", subject.library},
                         image->why_unrunnable);
    reply.add("result", kNotSupported);
  }
  return reply;
}

Message Emulator::answer_on_kernel(const Message& request) {
  const std::string& question = request.text("question");
  if (request.has("cubin")) images_.set_assembled(request.text("image"), request.text("cubin"));
  const std::shared_ptr<const Image> image = images_.find(request.text("image"));
  if (question == "kernel" && !image->ptx.empty())
    return Message().add("ptx", image->ptx).add("target", jit_target(image->named, gpus_.named));

  KernelCall call(gpus_, *image, request, findings_);
  if (question == "kernel") return call.attributes();
  if (question == "use") return Message().add("result", call.use());
  if (question == "opt_in") return Message().add("result", call.opt_in());
  if (question == "launch") return Message().add("result", call.launch());
  if (question == "launch_failed") call.launch_failed();
  const std::optional<uint32_t> blocks =
      question == "occupancy" ? call.blocks_per_sm() : std::nullopt;
  return blocks ? Message().add("blocks", *blocks) : Message();
}

void Emulator::note(const Message& request) {
  const std::string& question = request.text("question");
  const std::string& call = request.text("call");
  const Subject subject{request.text("kernel.name"), request.text("library")};
  if (question == "triton") {
    explaining::Event event = explaining::event_in(request);
    *event.mutable_device() = gpus_.named;
    findings_.refused(subject, "Triton is out of resources", explaining::diagnose(event, scratch_),
                      false);
  } else if (question == "load_failed") {
    const std::string event =
        call + " gave " + result_name(static_cast<int>(request.number("code")));
    if (const auto image = images_.find(request.text("image")); image->load_error) {
      findings_.refused(subject, event, *image->load_error, false);
    } else {
      findings_.cannot_run(subject, image->why_unrunnable.empty() ? event : image->why_unrunnable);
    }
  } else if (question == "tensor_map") {
    findings_.refused(
        subject, call + " gave " + result_name(kNotSupported),
        make_error(v1::UNSUPPORTED_FEATURE,
                   device_label(gpus_.named) + " has no tensor maps, which came with sm_90"),
        false);
  } else if (question == "library") {
    findings_.not_judged(subject, "NVIDIA's own libraries see the real GPU", false);
  } else if (question == "jax") {
    session_.say_once("kiln: --as does not cover JAX, which sees the real GPU and runs as usual");
    findings_.not_judged({.library = "JAX"}, "it is not covered, and saw the real GPU");
  } else if (question == "unknown_version") {
    findings_.not_judged({}, "the program uses a version of " + call + " that Kiln does not know");
  }
}

}  // namespace kiln::emulating
