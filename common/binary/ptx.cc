#include "common/binary/ptx.h"

#include "common/base/text.h"
#include "common/launch/names.h"

namespace kiln {

bool is_ptx(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    const bool line_comment = consume(text, "//");
    if (!line_comment && !consume(text, "/*")) return text.starts_with(".version");
    const std::string_view end = line_comment ? "\n" : "*/";
    const size_t at = text.find(end);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + end.size());
  }
}

v1::Artifact read_ptx(std::string_view ptx) {
  v1::Artifact artifact;
  artifact.set_kind(v1::PTX);
  artifact.set_loadable(!ptx.empty());
  for (std::string_view line : split(ptx, '\n')) {
    if (consume(line, ".target ")) artifact.set_target(std::string(leading_identifier(line)));
    for (const std::string_view linkage : {".visible ", ".weak "}) consume(line, linkage);
    if (!consume(line, ".entry ")) continue;
    v1::Kernel& kernel = *artifact.add_kernels();
    kernel.set_name(valid_utf8(trim(line.substr(0, line.find('(')))));
    kernel.set_display_name(display_name(kernel.name()));
  }
  return artifact;
}

}  // namespace kiln
