// Answers file queries from this machine's disk, but only for files under the given root folders.
// Symbolic links and ".." are resolved first. Dot-files below a root count as outside that root.
#pragma once

#include <vector>

#include "common/files/digest_cache.h"
#include "kiln/file_source.h"

namespace kiln {

// Thread-safe. `digests` must outlive this object.
class LocalFiles : public FileSource {
 public:
  enum class Links {
    kStayInsideRoots,
    // For a toolchain's own folders, which package managers build out of links.
    kMayLeadAnywhere,
  };

  LocalFiles(const std::vector<fs::path>& roots, DigestCache& digests,
             Links links = Links::kStayInsideRoots);

  v1::FileAnswer answer(const v1::FileQuery& query) override;

 private:
  bool allowed(std::string_view resolved) const;
  void describe(const ResolvedPath& file, bool want_content, v1::FileState& state);

  // The resolved paths of the roots, each with a trailing slash.
  std::vector<std::string> roots_;
  DigestCache& digests_;
  Links links_;
};

}  // namespace kiln
