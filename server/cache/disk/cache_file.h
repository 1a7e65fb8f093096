// One SQLite file of sealed (serialised) entries: a daemon's cache, or an export. Thread-safe, and
// reads never wait for a write. Methods throw sql::Error on failure.
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/mutex.h"
#include "kiln/v1/messages.pb.h"
#include "server/cache/disk/schema.h"
#include "server/cache/entry.h"
#include "server/cache/tombstones.h"

namespace kiln {

// Maps an entry's id to the time of its last use, in microseconds since 1970.
using UseTimes = std::unordered_map<std::string, int64_t>;

// Statistics, by the name of each counter.
struct Counts {
  std::map<std::string, int64_t> values;
  // When the counters were last zero, in seconds since 1970, or 0 if that is not known.
  int64_t since = 0;
};

class CacheFile {
 public:
  // Opens the file. A file of an earlier version is migrated if it can be written, and is otherwise
  // read as it is. Falls back to read-only access if the file cannot be written, or if another
  // process keeps it locked for longer than `timeout`.
  CacheFile(const fs::path& path, bool writable, Seconds timeout = Seconds(5));

  bool writable() const { return writable_; }
  // Returns whether `problem`, which a method of this class threw, means that the file is too
  // damaged to use.
  bool is_damage(const sql::Error& problem) const;

  // Returns the ids that start with `prefix`, such as a group, with the most recently used first.
  std::vector<std::string> ids_in(std::string_view prefix);
  std::optional<std::string> read(std::string_view id);
  std::optional<std::string> read_chunk(std::string_view digest);
  // Returns one page of the entries after `after_id`, in order of id. The tool is empty for an
  // entry that was stored in version 1 of the file.
  std::vector<v1::CacheEntry> list(std::string_view after_id);
  // Calls `visit` with the id and the listing of each entry. `visit` may change the file.
  void for_each(const std::function<void(const std::string&, const v1::CacheEntry&)>& visit);
  // Returns when the entry was last used, in seconds since 1970, or 0 if the file lacks the entry.
  int64_t last_used(std::string_view id);
  // Returns, for each tool that `list` names, the latest `made_at` of that tool's entries.
  std::map<std::string, int64_t> newest_by_tool();
  Counts counts();
  v1::CacheReport totals();
  PruneTimes tombstones();
  // Returns a number that changes whenever any daemon adds a tombstone to this file.
  int64_t tombstones_revision();
  void copy_to(const fs::path& path);
  // Throws if SQLite finds its own structures damaged.
  void check_structure();

  // The calls below need a writable file.

  // Stores the entry. Returns the ids of the entries that were evicted to keep the file within
  // `capacity`, which may include the new entry. An entry that a tombstone covers is evicted at
  // once.
  std::vector<std::string> put(const SealedEntry& sealed, uint64_t capacity);
  void mark_used(const UseTimes& times);
  void add_counts(const Counts& counts);
  void zero_counts();
  // The next three methods return the number and size of the entries that they removed.
  v1::CacheReport erase(const std::vector<std::string>& ids);
  // Stores the tombstones, and erases the entries that they cover.
  v1::CacheReport add_tombstones(const PruneTimes& times);
  v1::CacheReport prune(uint64_t max_bytes, int64_t used_before);

 private:
  void open_for_writing(std::chrono::milliseconds timeout) KILN_REQUIRES(writer_mutex_);
  // Runs `work` in a transaction. Returns the number and size of the entries that it removed.
  v1::CacheReport write(const std::function<void(sql::Connection&)>& work);
  void fold_in_log(const char* pragma);
  template <class Work>
  auto with_reader(const Work& work);

  const fs::path path_;
  sql::Connection::Mode reader_mode_ = sql::Connection::Mode::kReadOnly;
  bool writable_ = false;
  Mutex writer_mutex_;
  std::optional<sql::Connection> writer_ KILN_GUARDED_BY(writer_mutex_);
  // The readers are declared last, so that they close first. The writer then closes the file and
  // checkpoints its write-ahead log.
  Mutex readers_mutex_;
  std::vector<sql::Connection> idle_readers_ KILN_GUARDED_BY(readers_mutex_);
};

}  // namespace kiln
