#include "server/tools/nvjitlink/input_check.h"

#include <ar.h>

#include "common/base/text.h"
#include "common/binary/elf.h"

namespace kiln {
namespace {

// Takes `size` bytes off the front.
std::string_view take_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) throw MalformedElf("it is cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

bool is_linked_cubin(std::string_view cubin) {
  return cubin.starts_with(ELFMAG) && load_at<Elf64_Ehdr>(cubin, 0).e_type != ET_REL;
}

bool object_has_linked_code(std::string_view object) {
  const Elf elf(object);
  return elf.find(".nv_fatbin") != nullptr && elf.find("__nv_relfatbin") == nullptr;
}

// Compressed images are not looked into.
bool fatbin_has_linked_code(std::string_view fatbin) {
  constexpr uint64_t kHeaderBytes = 16;
  const auto size = load_at<uint64_t>(take_bytes(fatbin, kHeaderBytes), 8);
  bool found = false;
  for (std::string_view images = take_bytes(fatbin, size); !images.empty();) {
    const auto payload_bytes = load_at<uint64_t>(images, 8);
    take_bytes(images, std::max<uint64_t>(load_at<uint32_t>(images, 4), kHeaderBytes));
    found = is_linked_cubin(take_bytes(images, payload_bytes)) || found;
  }
  return found;
}

bool archive_has_linked_code(std::string_view archive) {
  take_bytes(archive, SARMAG);
  bool found = false;
  while (!archive.empty()) {
    const auto header = load_at<ar_hdr>(take_bytes(archive, sizeof(ar_hdr)), 0);
    const auto size = parse_unsigned(trim({header.ar_size, sizeof header.ar_size}));
    if (!size) throw MalformedElf("it is damaged");
    const std::string_view member = take_bytes(archive, *size);
    found = (member.starts_with(ELFMAG) && object_has_linked_code(member)) || found;
    if (*size % 2 != 0) consume(archive, "\n");
  }
  return found;
}

}  // namespace

InputCheck check_input(v1::LinkInput::Kind kind, std::string_view data) try {
  if (data.empty()) return {"it is empty"};
  if (data.starts_with("!<thin>")) return {"it is a thin archive, which does not hold its members"};
  switch (kind) {
    case v1::LinkInput::KIND_UNSPECIFIED:
      return {"it is not PTX, a cubin, LTO IR, a fatbin, an object or an archive"};
    case v1::LinkInput::CUBIN:
      if (Elf(data).header().e_type == ET_REL) return {};
      return {"it is linked already, and nvJitLink would leave it out; compile it with -rdc=true"};
    case v1::LinkInput::OBJECT: return {.has_linked_code = object_has_linked_code(data)};
    case v1::LinkInput::FATBIN: return {.has_linked_code = fatbin_has_linked_code(data)};
    case v1::LinkInput::ARCHIVE: return {.has_linked_code = archive_has_linked_code(data)};
    default: return {};
  }
} catch (const MalformedElf& problem) {
  return {problem.what()};
}

}  // namespace kiln
