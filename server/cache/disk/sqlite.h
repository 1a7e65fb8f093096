// Thin RAII wrappers for SQLite's handles. Only one thread at a time may use a connection.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace kiln::sql {

// How long to wait for a lock on the database. Another daemon's write takes far less time. After
// this timeout, the cache file is skipped.
constexpr std::chrono::milliseconds kTimeout{1000};

// SQLite's code for a damaged database.
constexpr int kCorrupt = 11;

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  bool damaged() const;
  bool busy() const;
  // Returns whether a statement did not fit the file's schema. Either the statement or the file may
  // be at fault.
  bool is_schema_error() const;

 private:
  int code_;
};

// The result rows of one execution of a prepared statement. Bound strings must outlive this object.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement);

  // Moves to the next row. Returns false after the last row.
  bool next();
  int64_t number(int column);
  std::string bytes(int column);

  void bind(int position, int64_t value);
  void bind(int position, std::string_view value);

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Connection {
 public:
  enum class Mode { kReadWrite, kReadOnly, kImmutable };

  Connection(const std::string& path, Mode mode);

  // Sets how long a statement waits for another process's lock.
  void set_timeout(std::chrono::milliseconds timeout);

  // Runs any number of statements that have no parameters.
  void script(const char* sql);

  // `sql` must be a literal or a static text: its prepared statement is kept by address.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    [[maybe_unused]] int position = 0;
    (rows.bind(++position, values), ...);
    return rows;
  }

  // Runs the statement, and returns the first column of the first row, or 0 if there is no row.
  template <class... Values>
  int64_t run(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.number(0) : 0;
  }

  template <class Work>
  void transaction(const Work& work) {
    script("BEGIN IMMEDIATE");
    try {
      work();
      script("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  sqlite3_stmt* prepared(const char* sql);
  void roll_back();

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace kiln::sql
