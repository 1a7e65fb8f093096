#include "server/tools/nvjitlink/input_check.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/binary/unpacker.h"

namespace kiln {
namespace {

// What one input may unpack to. The daemon does this work, so it must be bounded.
constexpr uint64_t kMaxUnpackedInputBytes = 256 * kMiB;

bool is_linked_cubin(std::string_view cubin) {
  return cubin.starts_with(ELFMAG) && load_at<Elf64_Ehdr>(cubin, 0).e_type != ET_REL;
}

bool has_lto_ir(const std::vector<FatbinImage>& images) {
  return std::ranges::count(images, FatbinImage::Kind::kLtoIr, &FatbinImage::kind) > 0;
}

InputCheck check_fatbin(std::string_view fatbin) {
  const std::vector<FatbinImage> images = images_in(fatbin);
  InputCheck check{.has_lto_ir = has_lto_ir(images), .has_other_code = !has_lto_ir(images)};
  // The cubins of one fatbin come from one compile, so the first speaks for all.
  const auto cubin = std::ranges::find(images, FatbinImage::Kind::kCubin, &FatbinImage::kind);
  if (cubin == images.end()) return check;
  if (cubin->unpacked_bytes > kMaxUnpackedInputBytes) {
    return {fmt::format("its cubin would unpack to {} B, but the limit is {} B",
                        grouped(cubin->unpacked_bytes), grouped(kMaxUnpackedInputBytes))};
  }
  check.has_linked_code = is_linked_cubin(ImageUnpacker().bytes_of(*cubin));
  return check;
}

// Adds to what `check` says of other objects.
InputCheck check_object(std::string_view object, InputCheck check) {
  const Elf elf(object);
  const Elf::Section* relocatable = elf.find("__nv_relfatbin");
  if (relocatable == nullptr) {
    check.has_linked_code = check.has_linked_code || elf.find(".nv_fatbin") != nullptr;
    return check;
  }
  for (const std::string_view fatbin : split_fatbins(relocatable->data))
    (has_lto_ir(images_in(fatbin)) ? check.has_lto_ir : check.has_other_code) = true;
  return check;
}

InputCheck check_archive(std::string_view archive) {
  InputCheck check;
  for (const std::string_view member : members_of(archive)) {
    if (member.starts_with(ELFMAG)) check = check_object(member, check);
  }
  return check;
}

}  // namespace

InputCheck check_input(v1::LinkInput::Kind kind, std::string_view data) try {
  if (data.empty()) return {"it is empty"};
  if (data.starts_with("!<thin>")) return {"it is a thin archive, which does not hold its members"};
  switch (kind) {
    case v1::LinkInput::KIND_UNSPECIFIED:
      return {"it is not PTX, a cubin, LTO IR, a fatbin, an object or an archive"};
    case v1::LinkInput::CUBIN:
      if (Elf(data).header().e_type == ET_REL) return {.has_other_code = true};
      return {
          "it is linked already, and nvJitLink would leave it out; compile it with -rdc=true; for "
          "the kiln command, write --option=-rdc=true"};
    case v1::LinkInput::OBJECT: return check_object(data, {});
    case v1::LinkInput::FATBIN: return check_fatbin(data);
    case v1::LinkInput::ARCHIVE: return check_archive(data);
    case v1::LinkInput::LTO_IR: return {.has_lto_ir = true};
    default: return {.has_other_code = true};
  }
} catch (const MalformedElf& problem) {
  return {problem.what()};
}

}  // namespace kiln
