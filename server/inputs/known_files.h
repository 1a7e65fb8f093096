// Remembers what one request has learnt about the files on one disk, which is the caller's or the
// toolchain's. Thread-safe.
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
  // The file's path on the caller's disk. It is set only if `facts.is_known()` is false.
  std::string refused_path;
};

// Asks its FileSource about each path only once. Methods throw a ServiceError if the source has
// disconnected or gives a malformed answer.
class KnownFiles {
 public:
  // If `source` is null, every file is absent. The size of all content that arrives is added to
  // `received`.
  KnownFiles(FileSource* source, ContentStore& contents, Counter* received = nullptr,
             Requester owner = {})
      : source_(source), contents_(contents), received_(received), owner_(std::move(owner)) {}

  const Requester& owner() const { return owner_; }
  // Returns whether the owner is known to have the content with this digest. Merely naming a digest
  // proves nothing.
  bool is_proven(const std::string& digest) const {
    return owner_.may_use(Grants::Kind::kHeader, digest);
  }

  // Answers from `offered` instead of asking the source. Any other file is then unreadable, and no
  // file's content can be opened. Call this before any other method. `offered` must outlive this
  // object.
  void know_only(const v1::OfferedFiles& offered);

  // Returns whether the source has left a query unanswered for more than half a second.
  bool stalled() const;
  bool knows(const std::string& path);
  // Returns whether open() could answer without asking the source.
  bool can_open(const std::string& path);
  std::vector<FileFacts> facts(const std::vector<std::string>& paths);
  // Fetches the contents of these files into the ContentStore, several in each query. Their facts
  // must be known already.
  void fetch(const std::vector<std::string>& paths);
  // Returns the file's facts and content. Fetches the content if the store lacks it or the owner
  // has never sent it. The content is left out if it has more than `largest` bytes.
  OpenFile open(const std::string& path, uint64_t largest);

 private:
  // Returns the content if the store has it and is_proven() is true of it, and null otherwise.
  std::shared_ptr<const FileContent> stored_content(const std::string& digest);
  v1::FileAnswer ask(const v1::FileQuery& query) KILN_REQUIRES(mutex_);
  // Checks and stores the content in `state`, and returns it. Returns null if the file is gone.
  std::shared_ptr<const FileContent> receive(const std::string& path, v1::FileState& state)
      KILN_REQUIRES(mutex_);

  FileSource* const source_;
  ContentStore& contents_;
  Counter* const received_;
  const Requester owner_;
  // When the pending query was sent, or the maximum time if no query is pending.
  std::atomic<Clock::time_point> asked_at_ = Clock::time_point::max();
  Mutex mutex_;
  std::unordered_map<std::string, FileFacts> known_ KILN_GUARDED_BY(mutex_);
  const v1::OfferedFiles* offered_ = nullptr;
};

}  // namespace kiln
