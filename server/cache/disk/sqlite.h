// A thin owner of SQLite's handles. A connection is for one thread at a time.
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

// Another daemon's write is far shorter. Past this, the cache is skipped rather than waited for.
constexpr std::chrono::milliseconds kTimeout{1000};

// SQLite's code for a damaged database.
constexpr int kCorrupt = 11;

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : std::runtime_error(message), code_(code) {}

  bool damaged() const;
  bool busy() const;
  // A statement did not suit the file, which may be the fault of either.
  bool is_schema_error() const;

 private:
  int code_;
};

// One run of a prepared statement. Bound bytes must outlive it.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement);

  // Moves to the next row. False after the last.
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

  // How long a statement waits for another process's lock.
  void set_timeout(std::chrono::milliseconds timeout);

  // Any number of statements, with no parameters.
  void script(const char* sql);

  // `sql` must be a literal or a static text: its prepared statement is kept by address.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    [[maybe_unused]] int position = 0;
    (rows.bind(++position, values), ...);
    return rows;
  }

  // The first column of the first row, or 0 where there is none.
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
