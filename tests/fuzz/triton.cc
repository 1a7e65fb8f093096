// Any JSON beside a cubin gives a launch or a refusal.
#include "client/check/triton.h"

#include "kiln/errors.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const std::string text(reinterpret_cast<const char*>(data), size);
  if (const auto metadata = kiln::checking::read_triton_metadata({.json = text, .ir = text}))
    metadata->complete({}, {});
  return 0;
} catch (const kiln::Refusal&) {
  return 0;
}
