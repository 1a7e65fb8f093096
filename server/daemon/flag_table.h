// Adds flags to a command line, and remembers how to show the value that each has set.
#pragma once

#include "common/config/flags.h"
#include "server/daemon/flags.h"

namespace kiln {

// Each returns the value as a flag would spell it, or an empty string if the value is not set.
std::string size_text(std::optional<uint64_t> bytes);
std::string time_text(std::optional<Seconds> time);
// Returns the URL with "***" in place of its credentials and its query.
std::string url_without_secrets(const std::string& url);

// The variables that take the flags' values must outlive the function that `describer` returns.
class FlagTable {
 public:
  explicit FlagTable(CLI::App& app) : app_(app) {}

  template <class Value>
  CLI::Option* option(const std::string& name, const std::string& placeholder, Value& value,
                      const std::string& help) {
    return shown_by(add_value(app_, name, placeholder, value, help),
                    [&value] { return plain_text(value); });
  }
  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return shown_by(app_.add_flag(name, value, help), [&value] { return plain_text(value); });
  }
  CLI::Option* url(const std::string& name, std::string& value, const std::string& help) {
    return shown_by(add_value(app_, name, "URL", value, help),
                    [&value] { return url_without_secrets(value); });
  }
  template <class Value>
  CLI::Option* size(const std::string& name, Value& bytes, const std::string& help) {
    return shown_by(add_size(app_, name, bytes, help), [&bytes] { return size_text(bytes); });
  }
  template <class Value>
  CLI::Option* time(const std::string& name, Value& value, const std::string& help) {
    return shown_by(add_time(app_, name, value, help),
                    [&value] { return time_text(std::optional<Seconds>(value)); });
  }
  // Registers a flag that was added to `app` directly. `text` returns the flag's current value.
  CLI::Option* shown_by(CLI::Option* option, std::function<std::string()> text) {
    flags_.emplace_back(option, std::move(text));
    return option;
  }
  CLI::App& app() { return app_; }

  // Returns a function that lists each flag's value and source. Call this after the parse.
  DescribeSettings describer(const std::vector<std::string>& arguments) const;

 private:
  static std::string plain_text(const fs::path& path) { return path; }
  template <class Value>
  static std::string plain_text(const std::vector<Value>& values) {
    return join(std::vector<std::string>(values.begin(), values.end()), ",");
  }
  template <class Value>
  static std::string plain_text(const Value& value) {
    return fmt::format("{}", value);
  }

  CLI::App& app_;
  std::vector<std::pair<const CLI::Option*, std::function<std::string()>>> flags_;
};

}  // namespace kiln
