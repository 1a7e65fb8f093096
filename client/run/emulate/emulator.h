// The relay's side of `kiln run --as`. It answers the questions of the library in
// client/guest/emulate, which is preloaded into the program.
//
// Each call has a `question`. A `result` in the reply is a CUresult to give the program in place of
// making the real call. Questions on a kernel have its `image`, `library` and `kernel.name`, and
// the fields of an explaining::Event.
//   load           Has the `bytes` of an image. The reply has its `image` id and its `library`, and
//                  a `twin` if the real driver must be given other code.
//   kernel         The reply is that of KernelCall::attributes. Or it has `ptx` and a `target`, and
//                  the question is asked again with the `cubin` that the driver made of them.
//   use, opt_in, launch, occupancy
//                  Are asked before the real call.
//   load_failed, launch_failed
//                  Have the `code` with which the real driver refused a call.
//   assembled, compiled, linked
//                  Tell of a run of ptxas, of NVRTC's `cubin` and `ptx`, and of the driver's link.
//   triton         Tells of a kernel that Triton or Inductor has refused.
//   tensor_map, cluster_size, library, jax, unknown_version
//                  Are about no kernel.
#pragma once

#include "client/relay/interceptor.h"
#include "client/run/emulate/findings.h"
#include "client/run/emulate/images.h"

namespace kiln::emulating {

class Emulator : public cli::Interceptor {
 public:
  // `scratch` is a private folder, which must outlive the Emulator.
  Emulator(cli::Session& session, Gpus gpus, fs::path scratch);

  void serve(cli::Call& call, const protocol::Message& request, int socket) override;

 private:
  protocol::Message answer(const protocol::Message& request);
  protocol::Message load(const protocol::Message& request);
  protocol::Message answer_on_kernel(const protocol::Message& request);
  void note(const protocol::Message& request);

  cli::Session& session_;
  const Gpus gpus_;
  const fs::path scratch_;
  Findings findings_{session_};
  Twins twins_{gpus_, scratch_};
  Images images_{gpus_, twins_};
};

}  // namespace kiln::emulating
