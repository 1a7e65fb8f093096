// The tables of a cache file, and the migration between its versions. Each call throws sql::Error.
#pragma once

#include "server/cache/disk/sqlite.h"

namespace kiln {

// A sound database that is not Kiln's, or that a later release wrote. It is left as it is.
class ForeignFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The version that is written. Releases 1.0 and 1.1 wrote version 1.
constexpr int64_t kSchemaVersion = 2;

// Returns 0 for a database with nothing in it. Throws ForeignFile, or an error that is `damaged`
// if a table of the file's version is missing.
int64_t check_schema(sql::Connection& database);

// Brings an empty database, or one of an earlier version, to kSchemaVersion. Call it in a
// transaction. It reads no entry, so it is quick for a file of any size.
void migrate(sql::Connection& database);

// SQL for is_history() of the id in `column`.
std::string is_history_sql(std::string_view column);

// These two are for files that are only read, and so may be of version 1.
bool is_migrated(sql::Connection& database);
bool has_table(sql::Connection& database, std::string_view name);

}  // namespace kiln
