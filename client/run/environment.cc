#include "client/run/environment.h"

#include "client/guest/protocol.h"
#include "client/relay/preloading.h"
#include "common/ipc/process.h"

namespace kiln::cli {
namespace {

std::string colon_list(std::vector<std::string> items) {
  std::erase(items, "");
  return join(items, ":");
}

}  // namespace

std::vector<std::string> environment_with_hooks(const Session& session,
                                                const std::vector<Tool>& tools,
                                                const fs::path& socket,
                                                std::vector<fs::path> preloads,
                                                std::map<std::string, std::string> variables) {
  const RunFlags& flags = session.flags();
  bool needs_drop_in = !flags.as_gpu.empty();
  std::vector<std::string> served;
  std::vector<std::string> packages;
  for (const Tool& tool : tools) {
    if (flags.serves(tool.name)) served.push_back(tool.name);
    needs_drop_in |= tool.drop_in && flags.serves(tool.name);
    // A tool that is not served is still hooked if the run reports anything, so that it does not
    // seem to have compiled nothing.
    if (!flags.serves(tool.name) && !flags.explain && !session.keeps_events()) continue;
    for (const std::string& package : tool.python_packages)
      packages.push_back(fmt::format("{}={}", package, tool.name));
  }
  // These are set even if they are empty, since an outer run may have set them.
  variables[protocol::kRelayVariable] = socket;
  variables[protocol::kHooksVariable] = join(served, ",");
  variables[protocol::kPackagesVariable] = join(packages, " ");
  variables[protocol::kRecordVariable] = flags.record.empty() ? "" : "1";
  variables[protocol::kExplainVariable] = flags.explain || !flags.as_gpu.empty() ? "1" : "";
  variables[protocol::kBaseDirVariable] =
      flags.base_dir.empty() ? "" : fs::absolute(flags.base_dir).lexically_normal();

  const fs::path scratch = socket.parent_path();
  if (!packages.empty()) {
    variables["PYTHONPATH"] =
        colon_list({listable(helper_file("hook"), scratch), environment("PYTHONPATH")});
  }
  if (needs_drop_in) preloads.insert(preloads.begin(), helper_file("libkiln_drop_in.so"));
  std::vector<std::string> preloaded = {environment("LD_PRELOAD")};
  for (const fs::path& library : preloads) preloaded.push_back(listable(library, scratch));
  if (!preloads.empty()) {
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
