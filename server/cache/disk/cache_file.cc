#include "server/cache/disk/cache_file.h"

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/text.h"

namespace kiln {
namespace {

using Mode = sql::Connection::Mode;

bool has_tombstone(sql::Connection& database, std::string_view id, int64_t at_or_after) {
  return database.run("SELECT count(*) FROM tombstones WHERE id = ? AND pruned_at >= ?", id,
                      at_or_after) > 0;
}

// This is Tombstones::cover for the tombstones that any daemon has put in the file.
bool is_pruned(sql::Connection& database, const Entry& entry) {
  const int64_t made_at = entry.outcome.made_at;
  return has_tombstone(database, entry.id, made_at) ||
         (!entry.outcome.tool.empty() && !is_history(entry.id) &&
          has_tombstone(database, tombstone_id_for_tool(entry.outcome.tool), made_at));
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

std::vector<std::string> ids_by_use(sql::Connection& database, std::string_view prefix) {
  const std::string last = std::string(prefix) + std::string(kDigestBytes - prefix.size(), '\xff');
  return first_column(database.query(
      "SELECT id FROM entries WHERE id BETWEEN ? AND ? ORDER BY last_used DESC", prefix, last));
}

void erase_row(sql::Connection& database, std::string_view id) {
  database.run("DELETE FROM entries WHERE id = ?", id);
}

void erase_unless_later(sql::Connection& database, std::string_view id, int64_t time) {
  const SharedEntry entry = unseal(read_sealed(database, id).value_or("")).entry;
  if (!entry || entry->outcome.made_at <= time) erase_row(database, id);
}

void erase_entries_of_tool(sql::Connection& database, const std::string& tool, int64_t time) {
  static const std::string kDeletion =
      "DELETE FROM entries WHERE tool = CAST(? AS TEXT) AND made_at <= ? AND NOT " +
      is_history_sql("id");
  database.run(kDeletion.c_str(), tool, time);
  // These entries were stored before the file's migration.
  for (const std::string& id :
       first_column(database.query("SELECT id FROM entries WHERE tool IS NULL"))) {
    const SharedEntry entry = unseal(read_sealed(database, id).value_or("")).entry;
    if (entry && entry->outcome.tool == tool && entry->outcome.made_at <= time)
      erase_row(database, id);
  }
}

// Returns the number and size of all entries except the history entries.
v1::CacheReport totals_of(sql::Connection& database) {
  sql::Rows rows = database.query(
      is_migrated(database)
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
      if (check_schema(reader) == 0) throw ForeignFile("it is empty");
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
    return check_schema(reader) == 0;
  } catch (const sql::Error& second) {
    return second.damaged();
  } catch (const ForeignFile&) {
    return false;
  }
}

void CacheFile::open_for_writing(std::chrono::milliseconds timeout) {
  sql::Connection& database = writer_.emplace(path_, Mode::kReadWrite);
  database.set_timeout(timeout);
  if (check_schema(database) == 0) database.script("PRAGMA auto_vacuum = FULL");
  // A crash may lose the last entries, which is only a miss. A small write-ahead log keeps the disk
  // use close to the cache's size limit.
  database.script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 256;"
      "PRAGMA journal_size_limit = 1048576; PRAGMA secure_delete = OFF");
  database.transaction([&] {
    migrate(database);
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
    // The writes that queue behind this one should not each wait for the same lock.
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

std::vector<std::string> CacheFile::ids_in(std::string_view prefix) {
  return with_reader([&](sql::Connection& database) { return ids_by_use(database, prefix); });
}

std::optional<std::string> CacheFile::read(std::string_view id) {
  return with_reader([&](sql::Connection& database) { return read_sealed(database, id); });
}

std::optional<std::string> CacheFile::read_chunk(std::string_view digest) {
  return with_reader([&](sql::Connection& database) -> std::optional<std::string> {
    if (!has_table(database, "chunks")) return std::nullopt;
    sql::Rows rows = database.query("SELECT bytes FROM chunks WHERE digest = ?", digest);
    return rows.next() ? std::optional(rows.bytes(0)) : std::nullopt;
  });
}

std::vector<v1::CacheEntry> CacheFile::list(std::string_view after_id) {
  return with_reader([&](sql::Connection& database) {
    sql::Rows rows = database.query(
        is_migrated(database)
            ? "SELECT id, name, target, failed, size, last_used / 1000000, tool FROM entries "
              "WHERE id > ? ORDER BY id LIMIT 1000"
            : "SELECT id, name, target, failed, size, last_used / 1000000, NULL FROM entries "
              "WHERE id > ? ORDER BY id LIMIT 1000",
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
      entry.set_tool(valid_utf8(rows.bytes(6)));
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

int64_t CacheFile::last_used(std::string_view id) {
  return with_reader([&](sql::Connection& database) {
    return database.run("SELECT last_used / 1000000 FROM entries WHERE id = ?", id);
  });
}

std::map<std::string, int64_t> CacheFile::newest_by_tool() {
  return with_reader([](sql::Connection& database) {
    std::map<std::string, int64_t> times;
    if (!is_migrated(database)) return times;
    sql::Rows rows =
        database.query("SELECT tool, max(made_at) FROM entries WHERE tool != '' GROUP BY tool");
    while (rows.next()) times.emplace(rows.bytes(0), rows.number(1));
    return times;
  });
}

Counts CacheFile::counts() {
  return with_reader([](sql::Connection& database) {
    Counts counts;
    if (!is_migrated(database)) return counts;
    counts.since = database.run("SELECT counted_since FROM totals");
    sql::Rows rows = database.query("SELECT name, value FROM counters");
    while (rows.next()) counts.values.emplace(valid_utf8(rows.bytes(0)), rows.number(1));
    return counts;
  });
}

v1::CacheReport CacheFile::totals() { return with_reader(totals_of); }

PruneTimes CacheFile::tombstones() {
  return with_reader([](sql::Connection& database) {
    PruneTimes times;
    if (!has_table(database, "tombstones")) return times;
    sql::Rows rows = database.query("SELECT id, pruned_at FROM tombstones");
    while (rows.next()) times.emplace(rows.bytes(0), rows.number(1));
    std::erase_if(times, [](const auto& each) { return each.first.size() != kDigestBytes; });
    return times;
  });
}

int64_t CacheFile::tombstones_revision() {
  return with_reader([](sql::Connection& database) {
    return has_table(database, "tombstones") ? database.run("SELECT max(number) FROM tombstones")
                                             : 0;
  });
}

void CacheFile::copy_to(const fs::path& path) {
  sql::Connection(path_, reader_mode_).run("VACUUM INTO CAST(? AS TEXT)", path.native());
}

std::vector<std::string> CacheFile::put(const SealedEntry& sealed, uint64_t capacity) {
  const Entry& entry = *sealed.entry;
  std::vector<std::string> evicted;
  // Such an entry would evict every other entry, and then itself.
  if (sealed.stored_bytes() > capacity) return {entry.id};
  write([&](sql::Connection& database) {
    if (is_pruned(database, entry)) return evicted.push_back(entry.id);
    erase_row(database, entry.id);
    for (auto group = ids_by_use(database, group_of(entry.id)); group.size() >= kMaxInGroup;
         group.pop_back()) {
      erase_row(database, evicted.emplace_back(group.back()));
    }
    database.run(
        "INSERT INTO entries VALUES (NULL, ?, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, "
        "CAST(? AS TEXT), ?)",
        entry.id, entry.outcome.name, entry.outcome.target, int64_t{entry.outcome.failed()},
        static_cast<int64_t>(sealed.stored_bytes()), now_in_microseconds(), entry.outcome.tool,
        entry.outcome.made_at);
    const int64_t number = database.run("SELECT last_insert_rowid()");
    database.run("INSERT OR REPLACE INTO sealed VALUES (?, ?)", number, sealed.bytes);
    for (const Chunk& chunk : sealed.chunks) {
      KILN_CHECK(!chunk.bytes.empty());
      // An existing copy of the chunk may be damaged, so it is replaced.
      database.run("INSERT OR REPLACE INTO chunks VALUES (?, ?)", chunk.digest, chunk.bytes);
      database.run("INSERT OR IGNORE INTO chunk_uses VALUES (?, ?)", number, chunk.digest);
    }
    evict_while(
        database, evicted, [&] { return bytes_in_use(database) > capacity; }, next_to_evict);
  });
  // The file shrinks only at a checkpoint, which matters after the size limit was lowered.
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

void CacheFile::add_counts(const Counts& counts) {
  write([&](sql::Connection& database) {
    for (const auto& [name, value] : counts.values) {
      database.run(
          "INSERT INTO counters VALUES (CAST(? AS TEXT), ?) "
          "ON CONFLICT (name) DO UPDATE SET value = value + excluded.value",
          name, value);
    }
  });
}

void CacheFile::zero_counts() {
  write([](sql::Connection& database) {
    database.script(
        "UPDATE counters SET value = 0; UPDATE totals SET counted_since = strftime('%s')");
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
      if (const std::string tool = tool_in_tombstone_id(id); !tool.empty()) {
        erase_entries_of_tool(database, tool, time);
      } else {
        erase_unless_later(database, id, time);
      }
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
    throw sql::Error(sql::kCorrupt, join(findings, "; "));
}

}  // namespace kiln
