// One SQLite file of sealed entries: a daemon's cache, or an export. Thread-safe, and reads never
// wait for a write. Trouble is thrown, as sql::Error.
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

// Microseconds since 1970, by id.
using UseTimes = std::unordered_map<std::string, int64_t>;

// Statistics, by the name of each counter.
struct Counts {
  std::map<std::string, int64_t> values;
  // When they were last zero, in seconds since 1970. It is 0 if that is not known.
  int64_t since = 0;
};

class CacheFile {
 public:
  // Migrates a file of an earlier version if it can write to it, and otherwise reads it as it is.
  // Falls back to reading where it cannot write, or where another process keeps the file locked
  // for longer than `timeout`.
  CacheFile(const fs::path& path, bool writable, Seconds timeout = Seconds(5));

  bool writable() const { return writable_; }
  // Whether an error that one of the calls threw means that the file is beyond use.
  bool is_damage(const sql::Error& problem) const;

  // The ids that start with `prefix`, such as a group. The most recently used comes first.
  std::vector<std::string> ids_in(std::string_view prefix);
  std::optional<std::string> read(std::string_view id);
  std::optional<std::string> read_chunk(std::string_view digest);
  // One page, in order of id. An entry that was stored in version 1 of the file has no tool here.
  std::vector<v1::CacheEntry> list(std::string_view after_id);
  // `visit` is given each id, and may change the file.
  void for_each(const std::function<void(const std::string&, const v1::CacheEntry&)>& visit);
  // In seconds since 1970, or 0 if the entry is not here.
  int64_t last_used(std::string_view id);
  // For each tool that `list` names, the latest `made_at` of its entries.
  std::map<std::string, int64_t> newest_by_tool();
  Counts counts();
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
  void add_counts(const Counts& counts);
  void zero_counts();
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
