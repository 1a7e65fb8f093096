#include "client/run/preload.h"

#include "client/guest/drop_in/relay_protocol.h"
#include "common/base/text.h"
#include "common/config/caller_tools.h"
#include "common/config/cuda_libraries.h"
#include "common/ipc/process.h"

namespace kiln::cli {
namespace {

std::string colon_list(std::vector<std::string> items) {
  std::erase(items, "");
  return join(items, ":");
}

}  // namespace

std::string listable(const fs::path& file, const fs::path& scratch) {
  if (!fs::exists(file)) throw std::runtime_error("there is no " + file.string());
  // LD_PRELOAD is split at the first two, and the loader expands the third.
  const auto is_plain = [](const fs::path& path) {
    return path.native().find_first_of(" :$") == std::string::npos;
  };
  if (is_plain(file)) return file;
  const fs::path link = scratch / file.filename();
  if (!is_plain(link)) throw std::runtime_error("LD_PRELOAD cannot name " + file.string());
  fs::create_symlink(file, link);
  return link;
}

std::vector<std::string> environment_with_hooks(const RunFlags& flags, const fs::path& socket,
                                                const std::optional<NvrtcInstallation>& named,
                                                std::map<std::string, std::string> variables) {
  const fs::path scratch = socket.parent_path();
  variables[dropin::kRelayVariable] = socket;
  variables[dropin::kBaseDirVariable] =
      flags.base_dir.empty() ? "" : fs::absolute(flags.base_dir).lexically_normal();

  bool needs_drop_in = flags.serves(kNvrtc.tool) || flags.serves(kNvJitLink.tool);
  bool needs_python_hook = flags.explain;
  std::vector<std::string> hooked;
  for (const CallerToolName& each : kCallerTools) {
    if (!flags.serves(each.tool)) continue;
    hooked.emplace_back(each.tool);
    (each.has_python_hook ? needs_python_hook : needs_drop_in) = true;
  }
  // Also if it is empty, since an outer run may have set it.
  variables[dropin::kHooksVariable] = join(hooked, ",");
  if (needs_python_hook) {
    variables["PYTHONPATH"] =
        colon_list({listable(helper_file("hook"), scratch), environment("PYTHONPATH")});
  }

  std::vector<fs::path> libraries;
  if (needs_drop_in) libraries.push_back(helper_file("libkiln_drop_in.so"));
  // The loader then takes these for any of their name, wherever it would have looked.
  if (named) libraries.insert(libraries.end(), {named->library, named->builtins});
  std::vector<std::string> preloaded = {environment("LD_PRELOAD")};
  for (const fs::path& library : libraries) preloaded.push_back(listable(library, scratch));
  if (!libraries.empty()) {
    variables["LD_PRELOAD"] = colon_list(preloaded);
    // See __asan_default_options in the drop-in.
    variables["ASAN_OPTIONS"] =
        colon_list({environment("ASAN_OPTIONS"), "verify_asan_link_order=0"});
  }

  std::vector<std::string> prefixes;
  prefixes.reserve(variables.size());
  for (const auto& [name, value] : variables) prefixes.push_back(name + "=");
  std::vector<std::string> all = environment_without(prefixes);
  for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

}  // namespace kiln::cli
