#include "server/cache/location.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/config/private_files.h"
#include "server/support/log.h"

namespace kiln {
namespace {

bool can_write_in(const fs::path& folder) {
  create_private_folders(folder);
  return ::access((folder / ".").c_str(), W_OK) == 0;
}

// Earlier releases left Kiln's default folder open to all. If it is a link, the folder behind it is
// the user's own choice, and may hold other things.
void close_default_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  ignored);
}

// Returns a path on local disk to use in place of `wanted`, or an empty path if there is none.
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
  const fs::path home = user_cache_folder();
  const fs::path wanted = by_default ? home / "cache.db" : fs::absolute(options.file);
  options.file = wanted;
  if (fs::is_directory(wanted)) {
    throw std::runtime_error(fmt::format(
        "--cache names the folder {0}; give a file, such as {0}/cache.db", wanted.string()));
  }
  if (wanted.parent_path() == home) close_default_folder(home);
  if (wanted.is_absolute() && on_network(wanted)) {
    options.file = local_file_for(wanted, on_network);
    if (options.shared.url.empty()) {
      const fs::path tier = wanted.string() + ".shared";
      create_private_folders(tier);
      revoke_default_access(tier);
      options.shared.url = "file://" + as_uri_path(tier.native());
      options.shared.is_automatic = true;
    }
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
