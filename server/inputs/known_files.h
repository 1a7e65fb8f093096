// What one request has learnt of one disk. Thread-safe.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "common/base/clock.h"
#include "kiln/file_source.h"
#include "server/inputs/content_store.h"
#include "server/support/counters.h"
#include "server/support/requester.h"

namespace kiln {

struct FileFacts {
  v1::FileState::Kind kind = v1::FileState::ABSENT;
  // Empty unless the file is present.
  std::string sha256;
  uint64_t size = 0;
  uint64_t identity = 0;
  int64_t modified = 0;

  // False for a file that the caller may not or cannot send.
  bool is_known() const { return kind == v1::FileState::PRESENT || kind == v1::FileState::ABSENT; }
};

struct OpenFile {
  FileFacts facts;
  // Null unless the file is present.
  std::shared_ptr<const FileContent> content;
  // The caller's own path, where the facts are not known.
  std::string refused_path;
};

// Asks about each path once. Throws a ServiceError if the source has gone or answers nonsense.
class KnownFiles {
 public:
  // With no source, every file is absent. `received` counts the bytes of content that came.
  KnownFiles(FileSource* source, ContentStore& contents, Counter* received = nullptr,
             Requester owner = {})
      : source_(source), contents_(contents), received_(received), owner_(std::move(owner)) {}

  const Requester& owner() const { return owner_; }
  // Whether the owner is known to have the content behind a digest. Naming a digest proves nothing.
  bool is_proven(const std::string& digest) const {
    return owner_.may_use(Grants::Kind::kHeader, digest);
  }

  // Takes these in place of the source. Nothing is known of any other file, and none can be
  // opened. Call it first; `offered` must outlive this.
  void know_only(const v1::OfferedFiles& offered);

  // Whether the source is long in answering a question.
  bool stalled() const;
  bool knows(const std::string& path);
  // With no question to the source.
  bool can_open(const std::string& path);
  std::vector<FileFacts> facts(const std::vector<std::string>& paths);
  // Brings the contents of known files into the store, several to a question.
  void fetch(const std::vector<std::string>& paths);
  // Fetches the content if the store lacks it or the owner has never sent it, unless it is larger
  // than `largest`.
  OpenFile open(const std::string& path, uint64_t largest);

 private:
  // Null unless the store has it and it is proven.
  std::shared_ptr<const FileContent> stored_content(const std::string& digest);
  v1::FileAnswer ask(const v1::FileQuery& query) KILN_REQUIRES(mutex_);
  // Null if the file is no longer there.
  std::shared_ptr<const FileContent> receive(const std::string& path, v1::FileState& state)
      KILN_REQUIRES(mutex_);

  FileSource* const source_;
  ContentStore& contents_;
  Counter* const received_;
  const Requester owner_;
  // In the far future while no question is open.
  std::atomic<Clock::time_point> asked_at_ = Clock::time_point::max();
  Mutex mutex_;
  std::unordered_map<std::string, FileFacts> known_ KILN_GUARDED_BY(mutex_);
  const v1::OfferedFiles* offered_ = nullptr;
};

}  // namespace kiln
