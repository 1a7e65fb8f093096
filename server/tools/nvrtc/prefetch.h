// Fetches headers before NVRTC asks for them. NVRTC asks for one header at a time, and each
// question is a round trip to the caller. If round trips are slow, this class reads the #include
// lines of the headers so far, and fetches the files that they name, one level of nesting at a
// time. A wrong guess costs only its transfer, since nothing enters the manifest until NVRTC asks.
// Not thread-safe.
#pragma once

#include <unordered_set>

#include "common/nvrtc/call.h"
#include "server/inputs/file_view.h"

namespace kiln {

class HeaderPrefetch {
 public:
  // Both arguments must outlive this object.
  HeaderPrefetch(const NvrtcCall& call, FileView& files);

  // Like FileView::open(), but may first fetch other headers.
  OpenFile open(const std::string& path, uint64_t largest);

 private:
  struct Read {
    std::string path;
    std::shared_ptr<const FileContent> content;
  };

  void add_searches(std::string_view path, std::string_view text,
                    std::vector<std::vector<std::string>>& searches);
  void fetch_level(uint64_t largest);

  const NvrtcCall& call_;
  FileView& files_;
  std::vector<std::string> folders_;
  int round_trips_ = 0;
  Seconds quickest_ = Seconds::max();
  bool source_scanned_ = false;
  uint64_t guessed_bytes_ = 0;
  std::vector<Read> unscanned_;
  // The files that were already seen. They are known by digest, since ".." gives one file endlessly
  // many paths.
  std::unordered_set<std::string> met_;
  std::unordered_set<std::string> searched_;
};

}  // namespace kiln
