#include "common/binary/elf.h"

#include "common/base/text.h"

namespace kiln {
namespace {

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw MalformedElf("it is cut short");
  return bytes.substr(offset, size);
}

std::string_view string_at(std::string_view table, uint64_t offset) {
  if (offset > table.size()) throw MalformedElf("a name lies outside its table");
  table.remove_prefix(offset);
  return table.substr(0, table.find('\0'));
}

// NVIDIA has section types of its own for memory that has a size but no bytes in the file.
bool is_stored(const Elf::Section& section) {
  const std::string_view name = section.name;
  return section.header.sh_type != SHT_NOBITS && !name.ends_with(".nv.global") &&
         !contains(name, ".nv.shared.") && !contains(name, ".nv.local.") &&
         name != ".nv_debug.shared";
}

}  // namespace

Elf::Elf(std::string_view bytes) {
  if (!bytes.starts_with(ELFMAG)) throw MalformedElf("it is not an ELF file");
  header_ = load_at<Elf64_Ehdr>(bytes, 0);
  if (header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    throw MalformedElf("it is not a little-endian 64-bit ELF file");
  }
  // Values that are too large for the ELF header are stored in the header of section 0.
  const auto first = load_at<Elf64_Shdr>(bytes, header_.e_shoff);
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  if (count > bytes.size()) throw MalformedElf("it is cut short");
  const std::string_view table = slice(bytes, header_.e_shoff, count * sizeof(Elf64_Shdr));
  const auto section_header = [&](uint64_t index) {
    return load_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr names_header =
      section_header(header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link);
  const std::string_view names = slice(bytes, names_header.sh_offset, names_header.sh_size);
  for (uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr header = section_header(index);
    Section section{string_at(names, header.sh_name), {}, header};
    if (is_stored(section)) section.data = slice(bytes, header.sh_offset, header.sh_size);
    sections_.push_back(section);
    by_name_.emplace(section.name, index);
  }
}

const Elf::Section* Elf::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &sections_[found->second];
}

const Elf::Section* Elf::section_of(const Symbol& symbol) const {
  const size_t index = symbol.section;
  return index != SHN_UNDEF && index < sections_.size() ? &sections_[index] : nullptr;
}

std::vector<Elf::Symbol> Elf::symbols() const {
  const Section* table = find(".symtab");
  if (table == nullptr || table->header.sh_link >= sections_.size()) {
    throw MalformedElf("it has no symbol table");
  }
  const std::string_view names = sections_[table->header.sh_link].data;
  const auto large_indices = std::ranges::find_if(
      sections_, [](const Section& each) { return each.header.sh_type == SHT_SYMTAB_SHNDX; });
  std::vector<Symbol> symbols;
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= table->data.size(); at += sizeof(Elf64_Sym)) {
    const auto entry = load_at<Elf64_Sym>(table->data, at);
    uint32_t section = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : SHN_UNDEF;
    if (entry.st_shndx == SHN_XINDEX && large_indices != sections_.end())
      section = load_at<uint32_t>(large_indices->data, symbols.size() * sizeof section);
    symbols.push_back({string_at(names, entry.st_name), entry, section});
  }
  return symbols;
}

std::string_view Elf::bytes_of(const Symbol& symbol) const {
  const Section* section = section_of(symbol);
  if (section == nullptr || section->data.empty()) return {};
  return slice(section->data, symbol.entry.st_value, symbol.entry.st_size);
}

}  // namespace kiln
