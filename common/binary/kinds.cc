#include "common/binary/kinds.h"

#include <elf.h>

#include "common/binary/ptx.h"

namespace kiln {

v1::LinkInput::Kind kind_of_binary(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with(ELFMAG) && bytes.size() >= sizeof(Elf64_Ehdr)) {
    const auto machine = static_cast<unsigned char>(bytes[offsetof(Elf64_Ehdr, e_machine)]);
    return machine == EM_CUDA ? v1::LinkInput::CUBIN : v1::LinkInput::OBJECT;
  }
  if (bytes.starts_with("!<arch>\n")) return v1::LinkInput::ARCHIVE;
  if (bytes.starts_with("\x50\xed\x55\xba"sv)) return v1::LinkInput::FATBIN;
  if (bytes.starts_with("\xed\x43\x4e\x7f"sv)) return v1::LinkInput::LTO_IR;
  return is_ptx(bytes) ? v1::LinkInput::PTX : v1::LinkInput::KIND_UNSPECIFIED;
}

}  // namespace kiln
