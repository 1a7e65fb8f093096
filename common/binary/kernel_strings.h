// The strings that each kernel of a cubin prints or asserts with. They are in the cubin for all its
// kernels together, so they are traced from each one's code.
#pragma once

#include <map>
#include <string>

#include "common/binary/elf.h"

namespace kiln {

class KernelStrings {
 public:
  // Both must outlive this.
  KernelStrings(const Elf& elf, const std::vector<Elf::Symbol>& symbols);

  // Those that the kernel, or a function that it calls, refers to.
  std::vector<std::string> used_by(const Elf::Symbol& kernel) const;
  // CUTLASS replaces an instruction that the target lacks by a message and an abort, also within a
  // kernel that has real code. That message, if the kernel has one; else "".
  std::string guard_message_of(const Elf::Symbol& kernel) const;
  // What the instruction at `offset` refers to by name, or null.
  const Elf::Symbol* symbol_at(const Elf::Section& code, uint64_t offset) const;
  // Whether it refers to a function in another section, other than in a call by name.
  bool takes_address_of_function(const Elf::Section& code) const;

 private:
  struct Relocation {
    uint64_t offset;
    size_t symbol;
  };

  std::vector<Relocation> relocations_of(std::string_view section) const;
  std::vector<Relocation> references_in(const Elf::Section& code) const;

  const Elf& elf_;
  const std::vector<Elf::Symbol>& symbols_;
  // By symbol index.
  std::map<size_t, std::string_view> strings_;
  bool has_guards_ = false;
  // Optimised code loads addresses from constant bank 4. From offset there to symbol index.
  std::map<uint64_t, size_t> address_slots_;
};

}  // namespace kiln
