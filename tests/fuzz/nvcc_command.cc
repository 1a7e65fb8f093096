// One argument a line, for nvcc or for GCC. Any text must come back as it was from the command's
// placeholders.
#include "client/tools/cxx/command.h"
#include "client/tools/nvcc/nvcc.h"
#include "common/base/check.h"
#include "common/base/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto lines = kiln::split(text, '\n');
  const kiln::traced::ProcessTool tool{.parse = size % 2 == 0 ? kiln::nvcc::parse_command
                                                              : kiln::cxx::parse_command};
  kiln::traced::Invocation invocation{.tool = &tool, .words = {lines.begin(), lines.end()}};
  invocation.parse();
  KILN_CHECK(invocation.source.empty() || !invocation.refusal.empty() ||
             !invocation.output.empty());
  KILN_CHECK(invocation.folders.expand(invocation.folders.portable_text(text)) == text);
  return 0;
}
