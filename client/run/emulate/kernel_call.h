// Checks one driver call about a kernel against the named GPU's limits, with the image that this
// GPU would load. A method that returns an int returns the CUresult for the program, or 0 to let
// the call go on to the real driver.
#pragma once

#include "client/run/emulate/findings.h"
#include "client/run/emulate/images.h"
#include "client/run/explain/event.pb.h"

namespace kiln::emulating {

// A method that returns an int gives the CUresult for the program, where 0 lets the call go on to
// the real driver.
class KernelCall {
 public:
  // The arguments must outlive this object.
  KernelCall(const Gpus& gpus, const Image& image, const protocol::Message& request,
             Findings& findings);

  // Returns the kernel's CUfunction_attribute values, each tagged with the attribute's number. If
  // either GPU cannot load the kernel, the message has only `is_unusable`.
  protocol::Message attributes() const;
  // Checks that both GPUs can load the kernel.
  int use(bool is_launch = false);
  int opt_in();
  int launch();
  // Logs that the real driver has refused a launch that `launch` let through.
  void launch_failed();
  // Returns how many blocks fit on an SM of the named GPU, or nullopt if the request's block size
  // or shared memory is out of range.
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
