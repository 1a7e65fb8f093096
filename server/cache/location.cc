#include "server/cache/location.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "server/support/log.h"

namespace kiln {
namespace {

bool can_write_in(const fs::path& folder) {
  std::error_code problem;
  fs::create_directories(folder, problem);
  return !problem && ::access(folder.c_str(), W_OK) == 0;
}

fs::path users_cache_folder() {
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/'))
    return fs::path(xdg) / "kiln";
  const std::string home = environment("HOME");
  return home.starts_with('/') ? fs::path(home) / ".cache/kiln" : fs::path();
}

// Stands in for `wanted`. Empty if there is no such place.
fs::path local_file_for(const fs::path& wanted,
                        const std::function<bool(const fs::path&)>& on_network) {
  for (const std::string& parent :
       {environment("TMPDIR"), std::string("/var/tmp"), std::string("/tmp")}) {
    if (!parent.starts_with('/') || on_network(parent)) continue;
    try {
      return private_folder(fs::path(parent) / fmt::format("kiln-{}", ::geteuid())) /
             fmt::format("cache-{}.db", to_hex(sha256(wanted.native()).substr(0, 4)));
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return {};
}

}  // namespace

void place_cache(CacheOptions& options, const std::function<bool(const fs::path&)>& on_network) {
  const bool by_default = options.file.empty();
  const fs::path home = users_cache_folder();
  const fs::path wanted = by_default ? home / "cache.db" : fs::absolute(options.file);
  options.file = wanted;
  if (fs::is_directory(wanted)) {
    throw std::runtime_error(fmt::format(
        "--cache names the folder {0}; give a file, such as {0}/cache.db", wanted.string()));
  }
  if (wanted.is_absolute() && on_network(wanted)) {
    options.file = local_file_for(wanted, on_network);
    if (options.shared.url.empty())
      options.shared.url = "file://" + as_uri_path(wanted.native()) + ".shared";
    // For a home folder this is the ordinary way of things.
    (by_default ? log::info : log::warn)(
        "the cache would be on a network file system; its database is on local disk instead",
        {{"wanted", wanted.native()}, {"file", options.file.native()}});
  } else if (by_default && (home.empty() || !can_write_in(home))) {
    options.file = local_file_for(wanted, on_network);
    if (::access(wanted.c_str(), R_OK) == 0 && !home.empty())
      options.read_only_files.push_back(wanted);
    log::warn("there is no home folder to write the cache in",
              {{"using", options.file.empty() ? "memory" : options.file.native()}});
  }
}

fs::path pch_folder(const CacheOptions& options) {
  for (const fs::path& folder : {options.file.parent_path(), fs::path(environment("TMPDIR"))}) {
    if (folder.is_absolute() && can_write_in(folder) && !on_network_file_system(folder))
      return folder;
  }
  return "/tmp";
}

}  // namespace kiln
