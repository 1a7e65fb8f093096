// Whatever the reader accepts must also be safe to judge a launch by.
#include "common/launch/verdicts.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kiln::v1::ValidateRequest request;
  request.set_cubin(data, size);
  request.add_launches()->set_dynamic_shared_max(true);
  kiln::v1::Launch& cooperative = *request.add_launches();
  cooperative.set_cooperative(true);
  cooperative.set_dynamic_shared_symbol("bytes");
  const kiln::v1::ValidateResponse response = kiln::validate_subject(request, {});
  if (!kiln::v1::ValidateResponse().ParseFromString(response.SerializeAsString())) __builtin_trap();
  return 0;
}
