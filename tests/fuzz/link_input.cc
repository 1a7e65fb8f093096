// Any bytes must be told apart and checked, with no crash.
#include "common/binary/kinds.h"
#include "server/tools/nvjitlink/input_check.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  kiln::check_input(kiln::kind_of_binary(bytes), bytes);
  return 0;
}
