// The paths that the daemon asked about for earlier programs with the same options. Kernels of one
// project share their headers, so the next can offer them with its request. Thread-safe.
#pragma once

#include <mutex>
#include <optional>

#include "common/base/lru.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

class LikelyFiles {
 public:
  std::optional<v1::FileQuery> find(const v1::Program& program) {
    const std::lock_guard lock(mutex_);
    const Earlier* earlier = queries_.find(key_of(program));
    if (earlier == nullptr) return std::nullopt;
    // What was looked for beside that source will be looked for beside this one.
    v1::FileQuery query = earlier->query;
    const std::string folder = folder_of(program);
    if (folder == earlier->folder || folder.empty() || earlier->folder.empty()) return query;
    for (std::string& path : *query.mutable_paths()) {
      if (path.starts_with(earlier->folder)) path.replace(0, earlier->folder.size(), folder);
    }
    return query;
  }

  // Follows the programs as they change, but not to one with far more headers, which would slow
  // all the others.
  void remember(const v1::Program& program, const v1::FileQuery& query) {
    // Fewer paths than this are a compile's single look-ups, not the check of a manifest.
    constexpr int kFewestPaths = 8;
    if (query.paths_size() < kFewestPaths) return;
    const std::lock_guard lock(mutex_);
    const Earlier* known = queries_.find(key_of(program));
    if (known != nullptr && query.paths_size() > known->query.paths_size() * 5 / 4) return;
    queries_.put(key_of(program), {query, folder_of(program)}, query.ByteSizeLong());
  }

 private:
  struct Earlier {
    v1::FileQuery query;
    std::string folder;
  };

  // With its slash. Empty unless the name is absolute.
  static std::string folder_of(const v1::Program& program) {
    const std::string& name = program.name();
    return name.starts_with('/') ? name.substr(0, name.rfind('/') + 1) : "";
  }

  static std::string key_of(const v1::Program& program) {
    std::string key;
    for (const std::string& option : program.options())
      key += option.starts_with("-D") ? "" : option;
    return key;
  }

  std::mutex mutex_;
  Lru<Earlier> queries_{uint64_t{4} << 20U};
};

}  // namespace kiln
