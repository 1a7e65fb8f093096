#include "server/cache/disk/sqlite.h"

#include <sqlite3.h>

#include "common/base/text.h"

namespace kiln::sql {
namespace {

void check(sqlite3* database, int code) {
  if (code != SQLITE_OK) throw Error(code, sqlite3_errmsg(database));
}

std::string uri_of(const std::string& path) { return "file://" + as_uri_path(path); }

}  // namespace

bool Error::damaged() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }

bool Error::is_schema_error() const { return code_ == SQLITE_ERROR; }

bool Error::busy() const { return code_ == SQLITE_BUSY; }

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, &sqlite3_reset) {}

bool Rows::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) check(sqlite3_db_handle(statement_.get()), code);
  return code == SQLITE_ROW;
}

int64_t Rows::number(int column) { return sqlite3_column_int64(statement_.get(), column); }

std::string Rows::bytes(int column) {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (data == nullptr) return "";
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Rows::bind(int position, int64_t value) {
  sqlite3_bind_int64(statement_.get(), position, value);
}

void Rows::bind(int position, std::string_view value) {
  check(sqlite3_db_handle(statement_.get()),
        sqlite3_bind_blob64(statement_.get(), position, value.empty() ? "" : value.data(),
                            value.size(), SQLITE_STATIC));
}

Connection::Connection(const std::string& path, Mode mode) : database_(nullptr, &sqlite3_close_v2) {
  const int access =
      mode == Mode::kReadWrite ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const std::string uri = uri_of(path) + (mode == Mode::kImmutable ? "?immutable=1" : "");
  sqlite3* database = nullptr;
  const int code = sqlite3_open_v2(uri.c_str(), &database,
                                   access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  check(database, code);
  set_timeout(kTimeout);
}

void Connection::set_timeout(std::chrono::milliseconds timeout) {
  sqlite3_busy_timeout(database_.get(), static_cast<int>(timeout.count()));
}

void Connection::script(const char* sql) {
  check(database_.get(), sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr));
}

sqlite3_stmt* Connection::prepared(const char* sql) {
  if (const auto found = statements_.find(sql); found != statements_.end())
    return found->second.get();
  sqlite3_stmt* statement = nullptr;
  check(database_.get(), sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr));
  statements_.try_emplace(sql, statement, &sqlite3_finalize);
  return statement;
}

void Connection::roll_back() {
  sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace kiln::sql
