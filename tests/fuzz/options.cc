// One argument a line. Whatever normalising lets through must pass the strict allow-list too.
#include "common/base/text.h"
#include "kiln/errors.h"
#include "server/tools/nvrtc/normalise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto lines = kiln::split({reinterpret_cast<const char*>(data), size}, '\n');
  std::vector<kiln::v1::Diagnostic> notes;
  std::vector<std::string> normal;
  try {
    for (const kiln::Option& option : kiln::normalise_options(
             kiln::parse_options({lines.begin(), lines.end()}), {.sm = 90}, 13050, notes)) {
      normal.push_back(option.arguments.at(0));
    }
  } catch (const kiln::Refusal&) {
    return 0;
  }
  kiln::check_allowed(kiln::parse_options(normal), 13050);
  return 0;
}
