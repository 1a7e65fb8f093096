#include "client/run/preload.h"

#include "client/drop_in/relay_protocol.h"
#include "common/base/text.h"
#include "common/ipc/process.h"

namespace kiln::cli {
namespace {

std::string preloadable(const fs::path& library, const fs::path& scratch) {
  if (!fs::exists(library)) throw std::runtime_error("there is no " + library.string());
  // LD_PRELOAD is split at the first two, and the loader expands the third.
  const auto is_plain = [](const fs::path& path) {
    return path.native().find_first_of(" :$") == std::string::npos;
  };
  if (is_plain(library)) return library;
  const fs::path link = scratch / library.filename();
  if (!is_plain(link)) throw std::runtime_error("LD_PRELOAD cannot name " + library.string());
  fs::create_symlink(library, link);
  return link;
}

std::string colon_list(std::vector<std::string> items) {
  std::erase(items, "");
  return join(items, ":");
}

}  // namespace

std::vector<std::string> environment_with_drop_in(const fs::path& socket,
                                                  const std::optional<NvrtcInstallation>& named) {
  std::vector<fs::path> libraries = {helper_file("libkiln_drop_in.so")};
  // The loader then takes these for any of their name, wherever it would have looked.
  if (named) libraries.insert(libraries.end(), {named->library, named->builtins});
  std::vector<std::string> preloaded = {environment("LD_PRELOAD")};
  for (const fs::path& library : libraries)
    preloaded.push_back(preloadable(library, socket.parent_path()));

  const std::pair<std::string, std::string> variables[] = {
      {"LD_PRELOAD", colon_list(preloaded)},
      // See __asan_default_options in the drop-in.
      {"ASAN_OPTIONS", colon_list({environment("ASAN_OPTIONS"), "verify_asan_link_order=0"})},
      {dropin::kRelayVariable, socket}};
  std::vector<std::string> prefixes;
  for (const auto& [name, value] : variables) prefixes.push_back(name + "=");
  std::vector<std::string> all = environment_without(prefixes);
  for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

}  // namespace kiln::cli
