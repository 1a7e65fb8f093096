#include "common/files/local_files.h"

#include <climits>

#include "common/base/bounded_read.h"
#include "common/base/text.h"
#include "common/config/input_limits.h"

namespace kiln {
namespace {

bool well_formed(const std::string& path) {
  return path.starts_with('/') && path.size() < PATH_MAX && path.find('\0') == std::string::npos;
}

}  // namespace

LocalFiles::LocalFiles(const std::vector<fs::path>& roots, DigestCache& digests, Links links)
    : digests_(digests), links_(links) {
  Resolver resolver;
  for (const fs::path& root : roots)
    roots_.push_back(resolver.resolve(fs::absolute(root).native()).path + "/");
}

bool LocalFiles::allowed(std::string_view resolved) const {
  return std::any_of(roots_.begin(), roots_.end(), [&](std::string_view root) {
    root.remove_suffix(1);
    if (!resolved.starts_with(root)) return false;
    const std::string_view below = resolved.substr(root.size());
    return below.empty() || (below[0] == '/' && !contains(below, "/."));
  });
}

v1::FileAnswer LocalFiles::answer(const v1::FileQuery& query) {
  Resolver resolver;
  v1::FileAnswer answer;
  answer.mutable_files()->Reserve(query.paths_size());
  for (const std::string& path : query.paths()) {
    v1::FileState& state = *answer.add_files();
    if (!well_formed(path)) continue;
    const ResolvedPath resolved = resolver.resolve(path);
    const bool through_own_link =
        links_ == Links::kMayLeadAnywhere && !contains(path, "/..") && allowed(path);
    if (!through_own_link && !allowed(resolved.path)) {
      state.set_kind(v1::FileState::OUTSIDE_ROOTS);
    } else if (resolved.error == 0 && S_ISREG(resolved.status.mode)) {
      describe(resolved, query.want_content(), state);
    } else if (!has(std::array{0, ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP, EACCES}, resolved.error)) {
      // A failing disk must not pass for a missing header, or the failure would be cached.
      state.set_kind(v1::FileState::UNREADABLE);
    }
  }
  return answer;
}

void LocalFiles::describe(const ResolvedPath& file, bool want_content, v1::FileState& state) {
  state.set_kind(v1::FileState::UNREADABLE);
  std::string content;
  FileDigest found;
  try {
    found = digests_.digest(file, message_size_limit().bytes, want_content ? &content : nullptr);
  } catch (const FileTooLarge&) {
    if (want_content) return;
    // The file is too large for any message. Reporting its size makes the daemon refuse it and name
    // the limit. The digest of all zeros matches no file that was ever read.
    found = {std::string(kDigestBytes, '\0'), file.status};
  } catch (const std::system_error&) {
    return;
  }
  state.set_kind(v1::FileState::PRESENT);
  state.set_sha256(std::move(found.sha256));
  state.set_size(found.status.size);
  state.set_identity(identity_of(found.status));
  state.set_modified(found.status.modified_seconds);
  if (want_content) state.set_content(std::move(content));
}

}  // namespace kiln
