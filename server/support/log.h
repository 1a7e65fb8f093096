// The daemon's log, with one line of text or JSON for each event. Text that comes from a caller is
// always escaped.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace kiln::log {

struct Options {
  // "text" or "json".
  std::string format = "text";
  // "info", "warn", "error" or "off".
  std::string level = "info";
  // The path of the log file, which is rotated. If it is empty, the log goes to stderr.
  std::string file;
};

struct Field {
  std::string_view name;
  std::string_view value;
  bool is_number = false;
};

// Call before any other thread logs.
void configure(const Options& options);

void info(std::string_view message, std::initializer_list<Field> fields = {});
void warn(std::string_view message, std::initializer_list<Field> fields = {});
void error(std::string_view message, std::initializer_list<Field> fields = {});

}  // namespace kiln::log
