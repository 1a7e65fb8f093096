// The tracer's records, which any process of a compile can damage.
#include "client/traced/trace.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::traced;
  const ProcessTool tool{.helpers = {"cicc"}};
  const Invocation invocation{.tool = &tool, .driver = "nvcc", .working_directory = "/nowhere"};
  try {
    const Trace trace = parse_trace({reinterpret_cast<const char*>(data), size}, "/scratch");
    why_uncacheable(trace, invocation);
    was_disturbed(trace, invocation);
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
