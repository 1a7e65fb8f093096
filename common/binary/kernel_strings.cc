#include "common/binary/kernel_strings.h"

#include <set>

#include "common/base/text.h"
#include "common/binary/sass.h"

namespace kiln {
namespace {

std::optional<std::string_view> guard_message(std::string_view text) {
  text = trim(text);
  if (contains(text, "Arch conditional MMA instruction used without targeting")) return text;
  // assert(0 && "message") keeps the whole expression.
  text = between(text, "&& \"", "\"").value_or(text);
  const bool opens_like_one =
      text.starts_with("Attempting to use") || text.starts_with("Trying to use");
  // CUTLASS's messages all go on to name what is missing, which a kernel's own log line need not
  // do.
  if (opens_like_one && contains(text, " without")) return text;
  return std::nullopt;
}

}  // namespace

KernelStrings::KernelStrings(const Elf& elf, const std::vector<Elf::Symbol>& symbols)
    : elf_(elf), symbols_(symbols) {
  constexpr size_t kLongest = 4096;
  for (size_t index = 0; index < symbols.size(); ++index) {
    const Elf::Section* section = elf.section_of(symbols[index]);
    if (section == nullptr || section->name != ".nv.global.init") continue;
    const std::string_view bytes = elf.bytes_of(symbols[index]).substr(0, kLongest);
    const std::string_view text = strings_[index] = bytes.substr(0, bytes.find('\0'));
    has_guards_ = has_guards_ || guard_message(text);
  }
  for (const Relocation& relocation : relocations_of(".nv.constant4")) {
    address_slots_[relocation.offset] = relocation.symbol;
  }
}

std::vector<std::string> KernelStrings::used_by(const Elf::Symbol& kernel) const {
  std::vector<std::string> used;
  std::set<size_t> seen_symbols;
  std::set<const Elf::Section*> seen;
  std::vector<const Elf::Section*> pending = {elf_.section_of(kernel)};
  while (!pending.empty()) {
    const Elf::Section* code = pending.back();
    pending.pop_back();
    if (code == nullptr || !code->name.starts_with(".text.") || !seen.insert(code).second) continue;
    for (const auto& [offset, symbol] : references_in(*code)) {
      if (!seen_symbols.insert(symbol).second) continue;
      if (const auto found = strings_.find(symbol); found != strings_.end())
        used.emplace_back(found->second);
      pending.push_back(elf_.section_of(symbols_[symbol]));
    }
  }
  return used;
}

std::string KernelStrings::guard_message_of(const Elf::Symbol& kernel) const {
  if (!has_guards_) return "";
  for (const std::string& text : used_by(kernel)) {
    if (const auto message = guard_message(text)) return valid_utf8(*message);
  }
  return "";
}

const Elf::Symbol* KernelStrings::symbol_at(const Elf::Section& code, uint64_t offset) const {
  const std::vector<Relocation> relocations = relocations_of(code.name);
  const auto found = std::ranges::find(relocations, offset, &Relocation::offset);
  return found == relocations.end() ? nullptr : &symbols_[found->symbol];
}

bool KernelStrings::takes_address_of_function(const Elf::Section& code) const {
  return std::ranges::any_of(references_in(code), [&](const Relocation& reference) {
    const Elf::Section* section = elf_.section_of(symbols_[reference.symbol]);
    return section != nullptr && section != &code && section->name.starts_with(".text.") &&
           !sass::is_call(code.data, reference.offset);
  });
}

std::vector<KernelStrings::Relocation> KernelStrings::relocations_of(
    std::string_view section) const {
  std::vector<Relocation> relocations;
  for (const auto& [prefix, size] :
       {std::pair{".rel", sizeof(Elf64_Rel)}, std::pair{".rela", sizeof(Elf64_Rela)}}) {
    const Elf::Section* table = elf_.find(std::string(prefix).append(section));
    for (size_t at = 0; table != nullptr && at + size <= table->data.size(); at += size) {
      const auto entry = load_at<Elf64_Rel>(table->data, at);
      const size_t symbol = ELF64_R_SYM(entry.r_info);
      if (symbol < symbols_.size()) relocations.push_back({entry.r_offset, symbol});
    }
  }
  return relocations;
}

std::vector<KernelStrings::Relocation> KernelStrings::references_in(
    const Elf::Section& code) const {
  using sass::kInstructionBytes;
  std::vector<Relocation> used = relocations_of(code.name);
  for (size_t at = 0; at + kInstructionBytes <= code.data.size(); at += kInstructionBytes) {
    const auto constant = sass::constant_read_by(load_at<uint64_t>(code.data, at));
    if (!constant || constant->bank != 4) continue;
    const auto slot = address_slots_.find(constant->offset);
    if (slot != address_slots_.end()) used.push_back({at, slot->second});
  }
  return used;
}

}  // namespace kiln
