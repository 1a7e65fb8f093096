// One SQLite file of sealed entries: a daemon's cache, or an export. Thread-safe, and reads never
// wait for a write. Trouble is thrown, as sql::Error.
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/mutex.h"
#include "kiln/v1/messages.pb.h"
#include "server/cache/disk/sqlite.h"
#include "server/cache/entry.h"
#include "server/cache/tombstones.h"

namespace kiln {

// A sound database that is not Kiln's, or that a later release wrote. It is left as it is.
class ForeignFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Microseconds since 1970, by id.
using UseTimes = std::unordered_map<std::string, int64_t>;

class CacheFile {
 public:
  // Falls back to reading where it cannot write, or where another process keeps the file locked
  // for longer than `timeout`.
  CacheFile(const fs::path& path, bool writable, Seconds timeout = Seconds(5));

  bool writable() const { return writable_; }
  // Whether an error that one of the calls threw means that the file is beyond use.
  bool is_damage(const sql::Error& problem) const;

  // Most recently used first.
  std::vector<std::string> ids_in(std::string_view group);
  std::optional<std::string> read(std::string_view id);
  std::optional<std::string> read_chunk(std::string_view digest);
  // One page, in order of id.
  std::vector<v1::CacheEntry> list(std::string_view after_id);
  // `visit` is given each id, and may change the file.
  void for_each(const std::function<void(const std::string&, const v1::CacheEntry&)>& visit);
  v1::CacheReport totals();
  PruneTimes tombstones();
  // A number that changes whenever any daemon adds a tombstone to this file.
  int64_t tombstones_revision();
  void copy_to(const fs::path& path);
  // Throws if SQLite finds its own structures damaged.
  void check_structure();

  // The calls below need a writable file.

  // Returns the ids that it evicted to keep the file within `capacity`, which may include its own.
  // An entry that a tombstone covers is evicted at once.
  std::vector<std::string> put(const SealedEntry& sealed, uint64_t capacity);
  void mark_used(const UseTimes& times);
  // These three return what they removed.
  v1::CacheReport erase(const std::vector<std::string>& ids);
  // Also erases the entries that they cover.
  v1::CacheReport add_tombstones(const PruneTimes& times);
  v1::CacheReport prune(uint64_t max_bytes, int64_t used_before);

 private:
  void open_for_writing(std::chrono::milliseconds timeout) KILN_REQUIRES(writer_mutex_);
  // In a transaction. Returns what it removed.
  v1::CacheReport write(const std::function<void(sql::Connection&)>& work);
  void fold_in_log(const char* pragma);
  template <class Work>
  auto with_reader(const Work& work);

  const fs::path path_;
  sql::Connection::Mode reader_mode_ = sql::Connection::Mode::kReadOnly;
  bool writable_ = false;
  Mutex writer_mutex_;
  std::optional<sql::Connection> writer_ KILN_GUARDED_BY(writer_mutex_);
  // Declared last, so that the writer is the one to close the file and fold in its log.
  Mutex readers_mutex_;
  std::vector<sql::Connection> idle_readers_ KILN_GUARDED_BY(readers_mutex_);
};

}  // namespace kiln
