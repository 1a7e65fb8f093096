// The tables of a cache file, and the migration between its versions. Each call throws sql::Error.
#pragma once

#include "server/cache/disk/sqlite.h"

namespace kiln {

// Thrown for an undamaged database that is not Kiln's, or that a later release wrote. Such a file
// is left unchanged.
class ForeignFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The version that is written. Releases 1.0 and 1.1 wrote version 1.
constexpr int64_t kSchemaVersion = 2;

// Returns the file's schema version, or 0 for an empty database. Throws ForeignFile, or an
// sql::Error whose `damaged()` is true if a table of the file's version is missing.
int64_t check_schema(sql::Connection& database);

// Brings an empty database, or one of an earlier version, to kSchemaVersion. Call it in a
// transaction. It reads no entry, so it is quick for a file of any size.
void migrate(sql::Connection& database);

// Returns an SQL expression that computes is_history() for the id in `column`.
std::string is_history_sql(std::string_view column);

// These two are for files that are only read, and so may be of version 1.
bool is_migrated(sql::Connection& database);
bool has_table(sql::Connection& database, std::string_view name);

}  // namespace kiln
