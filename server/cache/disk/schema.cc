#include "server/cache/disk/schema.h"

#include <fmt/core.h>

#include "server/step/key.h"

namespace kiln {
namespace {

// "KILN".
constexpr int64_t kApplicationId = 0x4b494c4e;

// The bytes are apart from `last_used`, since changing one column rewrites the whole row.
constexpr const char* kVersion1 = R"(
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

// A file of version 1 may have the tables of chunks and tombstones already. An entry that it holds
// gets NULL for its tool and its time, which then have to be read from the sealed entry.
constexpr const char* kVersion2 = R"(
  PRAGMA user_version = 2;
  ALTER TABLE entries ADD COLUMN tool TEXT;
  ALTER TABLE entries ADD COLUMN made_at INTEGER;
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
  CREATE TABLE IF NOT EXISTS tombstones (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE, pruned_at INTEGER NOT NULL);
  CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
  ALTER TABLE totals ADD COLUMN counted_since INTEGER;
  UPDATE totals SET counted_since = strftime('%s');
)";

// The table `totals` counts every row, and this counts the history entries among them.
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

}  // namespace

std::string is_history_sql(std::string_view column) {
  return fmt::format("substr({}, {}, {}) IN (x'{}', x'{}')", column, kCallerMarkAt + 1,
                     kHistoryMark.size(), to_hex(kHistoryMark), to_hex(kCallerHistoryMark));
}

int64_t check_schema(sql::Connection& database) try {
  if (database.run("SELECT count(*) FROM sqlite_master") == 0) return 0;
  if (database.run("PRAGMA application_id") != kApplicationId)
    throw ForeignFile("it is an SQLite database, but not Kiln's");
  const int64_t version = database.run("PRAGMA user_version");
  if (version < 1 || version > kSchemaVersion) {
    throw ForeignFile(fmt::format("it has format {}, and this release reads formats up to {}",
                                  version, kSchemaVersion));
  }
  database.run(
      "SELECT id, name, target, failed, e.size, last_used, bytes, t.entries, t.size "
      "FROM entries e JOIN sealed USING (number), totals t LIMIT 0");
  if (version == kSchemaVersion) {
    database.run(
        "SELECT tool, made_at, counted_since, chunks.bytes, chunk_uses.digest, pruned_at, value "
        "FROM entries, totals, chunks, chunk_uses, tombstones, counters, history_totals LIMIT 0");
  }
  return version;
} catch (const sql::Error& problem) {
  // Every sound file of its version takes these statements.
  if (problem.is_schema_error()) throw sql::Error(sql::kCorrupt, problem.what());
  throw;
}

void migrate(sql::Connection& database) {
  const int64_t version = check_schema(database);
  if (version < 1) database.script(kVersion1);
  try {
    if (version < 2) database.script((kVersion2 + history_schema()).c_str());
  } catch (const sql::Error& problem) {
    if (problem.is_schema_error()) throw sql::Error(sql::kCorrupt, problem.what());
    throw;
  }
}

bool is_migrated(sql::Connection& database) {
  return database.run("PRAGMA user_version") == kSchemaVersion;
}

bool has_table(sql::Connection& database, std::string_view name) {
  return database.run("SELECT count(*) FROM sqlite_master WHERE name = CAST(? AS TEXT)", name) > 0;
}

}  // namespace kiln
