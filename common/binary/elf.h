// A bounds-checked view of a little-endian ELF64 file, such as a cubin or libnvrtc. The bytes must
// outlive the view. Malformed input throws MalformedElf.
#pragma once

#include <elf.h>

#include <cstring>
#include <stdexcept>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace kiln {

class MalformedElf : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class T>
T load_at(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) {
    throw MalformedElf("it is cut short");
  }
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

class Elf {
 public:
  struct Section {
    std::string_view name;
    // Empty for a section that takes no room in the file.
    std::string_view data;
    Elf64_Shdr header;
  };
  struct Symbol {
    std::string_view name;
    Elf64_Sym entry;
    // The index of the section that defines it, or SHN_UNDEF.
    uint32_t section;
  };

  explicit Elf(std::string_view bytes);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Section>& sections() const { return sections_; }
  // Returns the section with exactly this name, or null if there is none.
  const Section* find(std::string_view name) const;
  // Returns the section that defines `symbol`, or null if there is none.
  const Section* section_of(const Symbol& symbol) const;
  std::vector<Symbol> symbols() const;
  // Returns the symbol's initial value. The result is empty if the value is all zeros and is not
  // stored in the file.
  std::string_view bytes_of(const Symbol& symbol) const;

 private:
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
  std::unordered_map<std::string_view, size_t> by_name_;
};

}  // namespace kiln
