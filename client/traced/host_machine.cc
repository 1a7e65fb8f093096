#include "client/traced/host_machine.h"

#include "client/traced/programs.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/binary/elf.h"
#include "common/ipc/process.h"

namespace kiln::traced {

std::string resolve_native(const std::string& driver, std::string_view flag,
                           const Invocation& invocation) {
  // The driver and the flag come from a stored manifest, so they are checked before anything runs.
  if (!driver.starts_with('/') || !is_compiler_driver(base_name(driver)) ||
      !has(kNativeFlags, flag))
    throw std::runtime_error("its manifest is malformed");
  if (!fs::exists(driver)) return "absent";
  const auto [status, steps] =
      run_and_capture({{driver, "-###", "-E", "-xc", "/dev/null", std::string(flag)},
                       {"LD_LIBRARY_PATH=" + invocation.variable("LD_LIBRARY_PATH")}},
                      STDERR_FILENO);
  const std::vector<std::string_view> lines = split(steps, '\n');
  const auto step = std::ranges::find_if(lines, [](auto line) { return line.starts_with(' '); });
  if (status != 0 || step == lines.end() || contains(*step, flag))
    throw std::runtime_error(fmt::format("{} does not say what {} means here", driver, flag));
  // The words with a slash name this process's folders.
  std::vector<std::string_view> words = split(*step, ' ');
  std::erase_if(words, [](std::string_view word) { return contains(word, "/"); });
  return join(words, " ");
}

std::optional<std::string> digest_of_exports(const std::string& path) try {
  const MappedFile file(path);
  const Elf library(file.bytes());
  if (library.header().e_type != ET_DYN || library.find(".dynsym") == nullptr) return std::nullopt;
  Hasher hasher;
  for (const Elf::Section& section : library.sections()) {
    hasher.add(section.name,
               {reinterpret_cast<const char*>(&section.header), sizeof section.header});
    const bool is_read = (section.header.sh_flags & SHF_ALLOC) != 0 &&
                         !has(std::array{SHT_PROGBITS, SHT_RELA}, section.header.sh_type);
    if (is_read || section.name.starts_with(".gnu.warning")) hasher.add("content", section.data);
  }
  return hasher.finish();
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace kiln::traced
