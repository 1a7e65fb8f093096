#include "common/binary/dynamic_shared.h"

#include "common/base/text.h"
#include "common/binary/cubin.h"
#include "common/binary/ptx.h"
#include "common/binary/sass.h"

namespace kiln {
namespace {

// The assembler and the linker align a kernel's shared memory to at least this if a dynamic array
// may follow it, and give the kernel a section for it even if it has no static memory.
constexpr uint64_t kDynamicAlignment = 16;

std::set<std::string> in_cubin(const Elf& elf, uint32_t sm) {
  std::set<std::string> found;
  for (const Elf::Symbol& kernel : elf.symbols()) {
    if (!is_kernel(kernel)) continue;
    const Elf::Section* shared = elf.find(fmt::format(".nv.shared.{}", kernel.name));
    const bool is_linked = elf.header().e_type == ET_EXEC;
    if (is_linked && (shared == nullptr || shared->header.sh_addralign < kDynamicAlignment))
      continue;
    const Elf::Section* code = elf.section_of(kernel);
    if (code == nullptr || sm < sass::kFirstSm || sass::may_reach_shared_memory(code->data))
      found.insert(valid_utf8(kernel.name));
  }
  return found;
}

// A dynamic array is declared with no size, as in: .extern .shared .align 16 .b8 tile[];
std::set<std::string_view> dynamic_arrays_in(std::string_view ptx) {
  std::set<std::string_view> arrays;
  for (size_t end = ptx.find("[]"); end != std::string_view::npos; end = ptx.find("[]", end + 1)) {
    std::string_view declaration = ptx.substr(0, end);
    declaration.remove_prefix(declaration.find_last_of(";]") + 1);
    declaration = trim(declaration);
    if (contains(declaration, ".shared"))
      arrays.insert(declaration.substr(declaration.find_last_of(" \t") + 1));
  }
  return arrays;
}

std::set<std::string> in_ptx(std::string_view ptx) {
  std::set<std::string> found;
  const std::set<std::string_view> arrays = dynamic_arrays_in(ptx);
  if (arrays.empty()) return found;
  const std::vector<PtxKernel> kernels = kernels_declared_in(ptx);
  for (size_t index = 0; index < kernels.size(); ++index) {
    // Each name points into the text, so a kernel's code lies between its name and the next.
    const std::string_view code(kernels[index].name.begin(), index + 1 < kernels.size()
                                                                 ? kernels[index + 1].name.begin()
                                                                 : ptx.end());
    const auto is_used = [&](std::string_view array) { return has_word(code, array); };
    if (has_word(code, "call") || std::ranges::any_of(arrays, is_used))
      found.insert(valid_utf8(kernels[index].name));
  }
  return found;
}

}  // namespace

std::set<std::string> kernels_with_dynamic_shared(std::string_view image, uint32_t sm) {
  return is_ptx(image) ? in_ptx(image) : in_cubin(Elf(image), sm);
}

}  // namespace kiln
