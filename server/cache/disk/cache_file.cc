#include "server/cache/disk/cache_file.h"

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/text.h"

namespace kiln {
namespace {

using Mode = sql::Connection::Mode;

// "KILN".
constexpr int64_t kApplicationId = 0x4b494c4e;
constexpr int64_t kSchemaVersion = 1;
constexpr int kSqliteCorrupt = 11;

// The bytes are apart from `last_used`, since changing one column rewrites the whole row.
constexpr const char* kSchema = R"(
  PRAGMA application_id = 0x4b494c4e;
  PRAGMA user_version = 1;
  CREATE TABLE entries (
    number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, name TEXT NOT NULL, target TEXT NOT NULL,
    failed INTEGER NOT NULL, size INTEGER NOT NULL, last_used INTEGER NOT NULL);
  CREATE INDEX entries_by_use ON entries (last_used);
  CREATE TABLE sealed (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE totals (entries INTEGER NOT NULL, size INTEGER NOT NULL);
  INSERT INTO totals VALUES (0, 0);
  CREATE TRIGGER added AFTER INSERT ON entries BEGIN
    UPDATE totals SET entries = entries + 1, size = size + new.size;
  END;
  CREATE TRIGGER removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET entries = entries - 1, size = size - old.size;
    DELETE FROM sealed WHERE number = old.number;
  END;
)";

// Release 1.0 lacks these, so they are added to any file that is written to. It may go on using the
// file, and its deletions then free chunks too, through the triggers.
constexpr const char* kChunkSchema = R"(
  CREATE TABLE IF NOT EXISTS chunks (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS chunk_uses (
    number INTEGER NOT NULL, digest BLOB NOT NULL, PRIMARY KEY (number, digest)) WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS chunk_uses_by_digest ON chunk_uses (digest);
  CREATE TRIGGER IF NOT EXISTS chunks_released AFTER DELETE ON entries BEGIN
    DELETE FROM chunk_uses WHERE number = old.number;
  END;
  CREATE TRIGGER IF NOT EXISTS chunk_unused AFTER DELETE ON chunk_uses
  WHEN NOT EXISTS (SELECT 1 FROM chunk_uses WHERE digest = old.digest) BEGIN
    DELETE FROM chunks WHERE digest = old.digest;
  END;
)";

// Earlier releases lack this table too, and take no notice of it. See tombstones.h.
constexpr const char* kTombstoneSchema = R"(
  CREATE TABLE IF NOT EXISTS tombstones (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE, pruned_at INTEGER NOT NULL);
)";

// SQL for is_history() of the id in `column`.
std::string is_history_sql(std::string_view column) {
  return fmt::format("substr({}, {}, {}) IN (x'{}', x'{}')", column, kCallerMarkAt + 1,
                     kHistoryMark.size(), to_hex(kHistoryMark), to_hex(kCallerHistoryMark));
}

// The table `totals` counts every row, and this counts the history entries among them. Earlier
// releases take no notice of it.
std::string history_schema() {
  return fmt::format(R"(
  CREATE INDEX IF NOT EXISTS history_by_use ON entries (({0}), last_used);
  CREATE TABLE IF NOT EXISTS history_totals AS
    SELECT count(*) AS entries, coalesce(sum(size), 0) AS size FROM entries WHERE {0};
  CREATE TRIGGER IF NOT EXISTS history_added AFTER INSERT ON entries WHEN {1} BEGIN
    UPDATE history_totals SET entries = entries + 1, size = size + new.size;
  END;
  CREATE TRIGGER IF NOT EXISTS history_removed AFTER DELETE ON entries WHEN {2} BEGIN
    UPDATE history_totals SET entries = entries - 1, size = size - old.size;
  END;
)",
                     is_history_sql("id"), is_history_sql("new.id"), is_history_sql("old.id"));
}

// Returns false for a database with nothing in it.
bool has_schema(sql::Connection& database) try {
  if (database.run("SELECT count(*) FROM sqlite_master") == 0) return false;
  if (database.run("PRAGMA application_id") != kApplicationId) {
    throw ForeignFile("it is an SQLite database, but not Kiln's");
  }
  if (const int64_t version = database.run("PRAGMA user_version"); version != kSchemaVersion) {
    throw ForeignFile(
        fmt::format("it has format {}, and this release reads format {}", version, kSchemaVersion));
  }
  database.run(
      "SELECT id, name, target, failed, e.size, last_used, bytes, t.entries, t.size "
      "FROM entries e JOIN sealed USING (number), totals t LIMIT 0");
  return true;
} catch (const sql::Error& problem) {
  // Every file of this format takes these statements.
  if (problem.is_schema_error()) throw sql::Error(kSqliteCorrupt, problem.what());
  throw;
}

bool has_chunk_schema(sql::Connection& database) {
  return database.run(
             "SELECT count(*) FROM sqlite_master WHERE name IN ('chunks', 'chunk_uses')") == 2;
}

bool has_tombstone_schema(sql::Connection& database) {
  return database.run("SELECT count(*) FROM sqlite_master WHERE name = 'tombstones'") == 1;
}

bool has_history_schema(sql::Connection& database) {
  return database.run("SELECT count(*) FROM sqlite_master WHERE name = 'history_totals'") == 1;
}

bool has_tombstone(sql::Connection& database, std::string_view id, int64_t at_or_after) {
  return database.run("SELECT count(*) FROM tombstones WHERE id = ? AND pruned_at >= ?", id,
                      at_or_after) > 0;
}

std::optional<std::string> read_sealed(sql::Connection& database, std::string_view id) {
  sql::Rows rows =
      database.query("SELECT bytes FROM entries LEFT JOIN sealed USING (number) WHERE id = ?", id);
  return rows.next() ? std::optional(rows.bytes(0)) : std::nullopt;
}

std::vector<std::string> first_column(sql::Rows rows) {
  std::vector<std::string> values;
  while (rows.next()) values.push_back(rows.bytes(0));
  return values;
}

std::vector<std::string> group_by_use(sql::Connection& database, std::string_view group) {
  const std::string last = std::string(group) + std::string(kDigestBytes - kGroupBytes, '\xff');
  return first_column(database.query(
      "SELECT id FROM entries WHERE id BETWEEN ? AND ? ORDER BY last_used DESC", group, last));
}

void erase_row(sql::Connection& database, std::string_view id) {
  database.run("DELETE FROM entries WHERE id = ?", id);
}

// Of all entries but those of the history.
v1::CacheReport totals_of(sql::Connection& database) {
  sql::Rows rows = database.query(
      has_history_schema(database)
          ? "SELECT t.entries - h.entries, t.size - h.size FROM totals t, history_totals h"
          : "SELECT entries, size FROM totals");
  v1::CacheReport report;
  if (!rows.next()) return report;
  report.set_entries(static_cast<uint64_t>(rows.number(0)));
  report.set_stored_bytes(static_cast<uint64_t>(rows.number(1)));
  return report;
}

uint64_t bytes_in_use(sql::Connection& database) {
  const int64_t pages = database.run("PRAGMA page_count") - database.run("PRAGMA freelist_count");
  return static_cast<uint64_t>(pages * database.run("PRAGMA page_size"));
}

uint64_t history_bytes(sql::Connection& database) {
  return static_cast<uint64_t>(database.run("SELECT size FROM history_totals"));
}

// The id of the least recently used entry of the history, or of the rest. Empty if there is none.
std::string least_recently_used(sql::Connection& database, bool of_history) {
  static const std::string kQuery = fmt::format(
      "SELECT id FROM entries WHERE ({}) = ? ORDER BY last_used LIMIT 1", is_history_sql("id"));
  const auto oldest = first_column(database.query(kQuery.c_str(), int64_t{of_history}));
  return oldest.empty() ? "" : oldest[0];
}

// The history outlasts the entries that it describes, so that it can say that they were evicted.
// Once it takes more than a fifth of the cache, it is evicted in its turn as they are.
std::string next_to_evict(sql::Connection& database) {
  constexpr uint64_t kEntryBytesPerHistoryByte = 4;
  if (history_bytes(database) * kEntryBytesPerHistoryByte <= totals_of(database).stored_bytes())
    return least_recently_used(database, false);
  const auto oldest =
      first_column(database.query("SELECT id FROM entries ORDER BY last_used LIMIT 1"));
  return oldest.empty() ? "" : oldest[0];
}

// Removes the entry that `choose` names for as long as `too_full` says so.
template <class Condition, class Choice>
void evict_while(sql::Connection& database, std::vector<std::string>& evicted,
                 const Condition& too_full, const Choice& choose) {
  while (too_full()) {
    const std::string oldest = choose(database);
    if (oldest.empty() || (!evicted.empty() && evicted.back() == oldest)) return;
    erase_row(database, evicted.emplace_back(oldest));
  }
}

}  // namespace

CacheFile::CacheFile(const fs::path& path, bool writable, Seconds timeout)
    : path_(fs::absolute(path)) {
  const auto each_wait =
      std::min(std::chrono::duration_cast<std::chrono::milliseconds>(timeout), sql::kTimeout);
  for (const Clock::time_point start = Clock::now(); writable;) {
    const MutexLock lock(writer_mutex_);
    try {
      open_for_writing(each_wait);
      writable_ = true;
      return;
    } catch (const sql::Error& problem) {
      writer_.reset();
      if (problem.damaged() || !fs::exists(path_)) throw;
      // Changing the journal mode does not wait for another daemon that is doing the same.
      if (!problem.busy() || Clock::now() - start > timeout) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
  // In a folder that cannot be written, a WAL database opens only as immutable.
  for (const Mode mode : {Mode::kReadOnly, Mode::kImmutable}) {
    try {
      sql::Connection reader(path_, reader_mode_ = mode);
      reader.set_timeout(each_wait);
      if (!has_schema(reader)) throw ForeignFile("it is empty");
      return;
    } catch (const sql::Error& problem) {
      if (problem.damaged() || problem.busy() || mode == Mode::kImmutable) throw;
    }
  }
}

bool CacheFile::is_damage(const sql::Error& problem) const {
  if (!problem.is_schema_error()) return problem.damaged();
  try {
    sql::Connection reader(path_, reader_mode_);
    return !has_schema(reader) ||
           (writable_ && !(has_chunk_schema(reader) && has_tombstone_schema(reader) &&
                           has_history_schema(reader)));
  } catch (const sql::Error& second) {
    return second.damaged();
  } catch (const ForeignFile&) {
    return false;
  }
}

void CacheFile::open_for_writing(std::chrono::milliseconds timeout) {
  sql::Connection& database = writer_.emplace(path_, Mode::kReadWrite);
  database.set_timeout(timeout);
  if (!has_schema(database)) database.script("PRAGMA auto_vacuum = FULL");
  // A crash may lose the last entries, which is only a miss. A small log keeps the cap honest.
  database.script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256;"
      "PRAGMA journal_size_limit = 1048576; PRAGMA secure_delete = OFF");
  database.transaction([&] {
    if (!has_schema(database)) database.script(kSchema);
    database.script(kChunkSchema);
    database.script(kTombstoneSchema);
    database.script(history_schema().c_str());
    // Fails if the file is read-only.
    database.script("UPDATE totals SET entries = entries");
  });
  database.set_timeout(sql::kTimeout);
}

v1::CacheReport CacheFile::write(const std::function<void(sql::Connection&)>& work) {
  KILN_CHECK(writable_);
  const MutexLock lock(writer_mutex_);
  sql::Connection& database = *writer_;
  v1::CacheReport removed;
  try {
    database.transaction([&] {
      const v1::CacheReport before = totals_of(database);
      work(database);
      const v1::CacheReport after = totals_of(database);
      removed.set_entries(before.entries() - after.entries());
      removed.set_stored_bytes(before.stored_bytes() - after.stored_bytes());
    });
  } catch (const sql::Error& problem) {
    // Those who queue behind this write should not each wait for the same lock.
    if (problem.busy()) database.set_timeout({});
    throw;
  }
  database.set_timeout(sql::kTimeout);
  return removed;
}

void CacheFile::fold_in_log(const char* pragma) {
  const MutexLock lock(writer_mutex_);
  writer_->script(pragma);
}

template <class Work>
auto CacheFile::with_reader(const Work& work) {
  constexpr size_t kMaxIdleReaders = 4;
  std::optional<sql::Connection> reader;
  MutexLock lock(readers_mutex_);
  if (!idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  lock.unlock();
  if (!reader) reader.emplace(path_, reader_mode_).script("PRAGMA cache_size = -512");
  auto result = work(*reader);
  lock.lock();
  if (idle_readers_.size() < kMaxIdleReaders) idle_readers_.push_back(std::move(*reader));
  return result;
}

std::vector<std::string> CacheFile::ids_in(std::string_view group) {
  return with_reader([&](sql::Connection& database) { return group_by_use(database, group); });
}

std::optional<std::string> CacheFile::read(std::string_view id) {
  return with_reader([&](sql::Connection& database) { return read_sealed(database, id); });
}

std::optional<std::string> CacheFile::read_chunk(std::string_view digest) {
  return with_reader([&](sql::Connection& database) -> std::optional<std::string> {
    if (!has_chunk_schema(database)) return std::nullopt;
    sql::Rows rows = database.query("SELECT bytes FROM chunks WHERE digest = ?", digest);
    return rows.next() ? std::optional(rows.bytes(0)) : std::nullopt;
  });
}

std::vector<v1::CacheEntry> CacheFile::list(std::string_view after_id) {
  return with_reader([&](sql::Connection& database) {
    sql::Rows rows = database.query(
        "SELECT id, name, target, failed, size, last_used / 1000000 FROM entries WHERE id > ? "
        "ORDER BY id LIMIT 1000",
        after_id);
    std::vector<v1::CacheEntry> page;
    while (rows.next()) {
      v1::CacheEntry& entry = page.emplace_back();
      entry.set_id(to_hex(rows.bytes(0)));
      entry.set_name(valid_utf8(rows.bytes(1)));
      entry.set_target(valid_utf8(rows.bytes(2)));
      entry.set_failed(rows.number(3) != 0);
      entry.set_stored_bytes(static_cast<uint64_t>(rows.number(4)));
      entry.set_last_used(rows.number(5));
    }
    return page;
  });
}

void CacheFile::for_each(
    const std::function<void(const std::string&, const v1::CacheEntry&)>& visit) {
  std::string id;
  for (auto page = list(id); !page.empty(); page = list(id)) {
    for (const v1::CacheEntry& entry : page) visit(id = *from_hex(entry.id()), entry);
  }
}

v1::CacheReport CacheFile::totals() { return with_reader(totals_of); }

PruneTimes CacheFile::tombstones() {
  return with_reader([](sql::Connection& database) {
    PruneTimes times;
    if (!has_tombstone_schema(database)) return times;
    sql::Rows rows = database.query("SELECT id, pruned_at FROM tombstones");
    while (rows.next()) times.emplace(rows.bytes(0), rows.number(1));
    std::erase_if(times, [](const auto& each) { return each.first.size() != kDigestBytes; });
    return times;
  });
}

int64_t CacheFile::tombstones_revision() {
  return with_reader([](sql::Connection& database) {
    return has_tombstone_schema(database) ? database.run("SELECT max(number) FROM tombstones") : 0;
  });
}

void CacheFile::copy_to(const fs::path& path) {
  sql::Connection(path_, reader_mode_).run("VACUUM INTO CAST(? AS TEXT)", path.native());
}

std::vector<std::string> CacheFile::put(const SealedEntry& sealed, uint64_t capacity) {
  const Entry& entry = *sealed.entry;
  std::vector<std::string> evicted;
  // It would push out everything else, and then itself.
  if (sealed.stored_bytes() > capacity) return {entry.id};
  write([&](sql::Connection& database) {
    if (has_tombstone(database, entry.id, entry.outcome.made_at))
      return evicted.push_back(entry.id);
    erase_row(database, entry.id);
    for (auto group = group_by_use(database, group_of(entry.id)); group.size() >= kMaxInGroup;
         group.pop_back()) {
      erase_row(database, evicted.emplace_back(group.back()));
    }
    database.run("INSERT INTO entries VALUES (NULL, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?)",
                 entry.id, entry.outcome.name, entry.outcome.target,
                 int64_t{entry.outcome.failed()}, static_cast<int64_t>(sealed.stored_bytes()),
                 now_in_microseconds());
    const int64_t number = database.run("SELECT last_insert_rowid()");
    database.run("INSERT OR REPLACE INTO sealed VALUES (?, ?)", number, sealed.bytes);
    for (const Chunk& chunk : sealed.chunks) {
      KILN_CHECK(!chunk.bytes.empty());
      // One that is there may be damaged.
      database.run("INSERT OR REPLACE INTO chunks VALUES (?, ?)", chunk.digest, chunk.bytes);
      database.run("INSERT OR IGNORE INTO chunk_uses VALUES (?, ?)", number, chunk.digest);
    }
    evict_while(
        database, evicted, [&] { return bytes_in_use(database) > capacity; }, next_to_evict);
  });
  // The file shrinks when the log is folded in, which matters after the cap was lowered.
  std::error_code unknown;
  if (!evicted.empty() && fs::file_size(path_, unknown) > capacity)
    fold_in_log("PRAGMA wal_checkpoint");
  return evicted;
}

void CacheFile::mark_used(const UseTimes& times) {
  write([&](sql::Connection& database) {
    for (const auto& [id, time] : times)
      database.run("UPDATE entries SET last_used = ? WHERE id = ?", time, id);
  });
}

v1::CacheReport CacheFile::erase(const std::vector<std::string>& ids) {
  return write([&](sql::Connection& database) {
    for (const std::string& id : ids) erase_row(database, id);
  });
}

v1::CacheReport CacheFile::add_tombstones(const PruneTimes& times) {
  return write([&](sql::Connection& database) {
    for (const auto& [id, time] : times) {
      if (!has_tombstone(database, id, time))
        database.run("INSERT OR REPLACE INTO tombstones VALUES (NULL, ?, ?)", id, time);
      const SharedEntry entry = unseal(read_sealed(database, id).value_or("")).entry;
      if (!entry || entry->outcome.made_at <= time) erase_row(database, id);
    }
  });
}

v1::CacheReport CacheFile::prune(uint64_t max_bytes, int64_t used_before) {
  v1::CacheReport removed = write([&](sql::Connection& database) {
    database.run("DELETE FROM entries WHERE last_used < ?", used_before);
    std::vector<std::string> evicted;
    evict_while(
        database, evicted, [&] { return totals_of(database).stored_bytes() > max_bytes; },
        next_to_evict);
    // The totals leave out the history, which a prune to nothing must remove too.
    evict_while(
        database, evicted, [&] { return history_bytes(database) > max_bytes; },
        [](sql::Connection& same) { return least_recently_used(same, true); });
  });
  fold_in_log("PRAGMA wal_checkpoint(TRUNCATE)");
  return removed;
}

void CacheFile::check_structure() {
  const std::vector<std::string> findings = with_reader([](sql::Connection& database) {
    return first_column(database.query("PRAGMA integrity_check(1)"));
  });
  if (findings != std::vector<std::string>{"ok"})
    throw sql::Error(kSqliteCorrupt, join(findings, "; "));
}

}  // namespace kiln
