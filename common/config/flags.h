// Helpers that declare flags with CLI11. Include this header from few files, since CLI11 is large.
#pragma once

#include <CLI/CLI.hpp>

#include "common/base/text.h"
#include "common/config/help.h"

namespace kiln {

// Adds a flag that takes a value. The help page shows `placeholder` for the value.
template <class Value>
CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& placeholder,
                       Value& value, const std::string& help) {
  return app.add_option(name, value, help)->type_name(placeholder);
}

// Adds a flag whose value goes to `parse`, which returns false if the value is malformed. The error
// then shows `example`.
template <class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, const std::string& placeholder,
                        const std::string& example, const std::string& help, Parse parse) {
  const auto take = [=](const std::string& text) {
    if (!parse(text))
      throw CLI::ValidationError(name, fmt::format("'{}' is not like {}", text, example));
  };
  return app.add_option_function<std::string>(name, take, help)->type_name(placeholder);
}

template <class Value>
CLI::Option* add_size(CLI::App& app, const std::string& name, Value& bytes,
                      const std::string& help) {
  return add_parsed(app, name, "SIZE", "4096, 64M or 2G", help, [&bytes](const std::string& text) {
    const std::optional<uint64_t> size = parse_size(text);
    if (size) bytes = *size;
    return size.has_value();
  });
}

template <class Value>
CLI::Option* add_time(CLI::App& app, const std::string& name, Value& time,
                      const std::string& help) {
  return add_parsed(app, name, "TIME", "30, 250ms, 10m or 7d", help,
                    [&time](const std::string& text) {
                      const std::optional<double> seconds = parse_seconds(text);
                      if (seconds) time = Value(*seconds);
                      return seconds.has_value();
                    });
}

// Exits with 0 after --help or --version, and with 2 if the command line does not parse.
inline void parse_or_exit(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    std::exit(app.exit(problem) == 0 ? 0 : 2);
  }
}

}  // namespace kiln
