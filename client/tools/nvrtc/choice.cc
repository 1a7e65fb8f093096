#include "client/tools/nvrtc/choice.h"

#include "common/base/text.h"

namespace kiln::cli {

// If `path` is a symbolic link, the builtins library may be beside the link or beside its target.
NvrtcInstallation loaded_nvrtc(const fs::path& path) {
  try {
    return inspect_nvrtc(path);
  } catch (const std::runtime_error&) {
    if (!fs::is_symlink(path)) throw;
    return inspect_nvrtc(fs::canonical(path));
  }
}

NvrtcInstallation likely_nvrtc(const Common& common, const RunFlags& flags) {
  if (!common.nvrtc.empty()) return inspect_nvrtc(common.nvrtc);
  const std::vector<fs::path> found = search_nvrtc(flags.python_prefixes());
  if (found.empty())
    throw std::runtime_error("no NVRTC was found; name the program's with --nvrtc");
  return inspect_nvrtc(found[0]);
}

std::string nvrtc_label(const NvrtcInstallation& nvrtc) {
  return fmt::format("{} (build {})", printable(nvrtc.library.native()), nvrtc.id);
}

}  // namespace kiln::cli
