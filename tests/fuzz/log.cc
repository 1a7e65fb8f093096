// Any log must give diagnostics and an error that can be sent, which means valid UTF-8.
#include "kiln/v1/messages.pb.h"
#include "server/tools/diagnostics/log_parser.h"
#include "server/tools/nvrtc/failure.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto diagnostics = kiln::parse_log({reinterpret_cast<const char*>(data), size});
  kiln::v1::TargetResult result;
  result.mutable_diagnostics()->Add(diagnostics.begin(), diagnostics.end());
  *result.mutable_error() = kiln::explain_failure(6, diagnostics, "sm_90");
  if (!kiln::v1::TargetResult().ParseFromString(result.SerializeAsString())) __builtin_trap();
  return 0;
}
