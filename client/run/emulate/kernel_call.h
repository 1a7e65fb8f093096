// Judges one call that is about a kernel, by the image that the named GPU would load.
#pragma once

#include "client/run/emulate/findings.h"
#include "client/run/emulate/images.h"
#include "client/run/explain/event.pb.h"

namespace kiln::emulating {

// A method that returns an int gives the CUresult for the program, where 0 lets the call go on to
// the real driver.
class KernelCall {
 public:
  // The arguments must outlive it.
  KernelCall(const Gpus& gpus, const Image& image, const protocol::Message& request,
             Findings& findings);

  // The kernel's values of CUfunction_attribute, each under its number, or else `is_unusable`.
  protocol::Message attributes() const;
  // Whether both GPUs have the kernel at all.
  int use(bool is_launch = false);
  int opt_in();
  int launch();
  // The real driver has refused a launch that was let through.
  void launch_failed();
  // How many blocks an SM holds, if that is known.
  std::optional<uint32_t> blocks_per_sm() const;

 private:
  std::optional<v1::Error> load_error() const;
  std::optional<v1::Error> launch_error() const;
  uint32_t default_dynamic_shared_bytes() const;
  void note_use_of_limits() const;
  int refuse(v1::Error error, bool is_launch, int result = 0) const;

  const Gpus& gpus_;
  const Image& image_;
  const protocol::Message& request_;
  Findings& findings_;
  const Subject subject_;
  // Null if the named GPU's image is not known, or lacks the kernel.
  const v1::Kernel* const kernel_;
  // A kernel that is not known is judged as if it took no registers and no static memory.
  explaining::Event event_;
};

}  // namespace kiln::emulating
