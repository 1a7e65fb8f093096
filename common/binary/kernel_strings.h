// Finds the strings that each kernel of a cubin passes to printf or assert. A cubin stores the
// strings of all its kernels together, so this follows the references in each kernel's code.
#pragma once

#include <map>
#include <string>

#include "common/binary/elf.h"

namespace kiln {

class KernelStrings {
 public:
  // `elf` and `symbols` must outlive this object.
  KernelStrings(const Elf& elf, const std::vector<Elf::Symbol>& symbols);

  // Returns the strings that the kernel, or a function that it calls, refers to.
  std::vector<std::string> used_by(const Elf::Symbol& kernel) const;
  // Returns the kernel's CUTLASS guard message, or "" if it has none. CUTLASS replaces an
  // instruction that the target lacks by a message and an abort, even in a kernel that otherwise
  // has real code.
  std::string guard_message_of(const Elf::Symbol& kernel) const;
  // Returns the symbol of the relocation at `offset` in `code`, or null if there is none.
  const Elf::Symbol* symbol_at(const Elf::Section& code, uint64_t offset) const;
  // Returns whether `code` refers to a function in another section, other than by a direct call.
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
  // Maps a symbol's index to its string.
  std::map<size_t, std::string_view> strings_;
  bool has_guards_ = false;
  // Optimised code loads addresses from constant bank 4. This maps an offset in that bank to the
  // index of the symbol whose address is stored there.
  std::map<uint64_t, size_t> address_slots_;
};

}  // namespace kiln
