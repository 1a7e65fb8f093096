#include "server/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/base/json.h"
#include "common/base/text.h"

namespace kiln::log {
namespace {

struct Output {
  spdlog::logger logger{"kiln", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  bool json = false;
};

// Never destroyed, since detached threads may log while the process exits.
Output& output() {
  static auto* const instance = new Output;
  return *instance;
}

void append_escaped(std::string& line, std::string_view text, bool quote_spaces) {
  const auto plain = [&](char c) {
    return c > ' ' ? c <= '~' && c != '"' : c == ' ' && !quote_spaces;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) {
    line += text;
  } else {
    line += json_string(text);
  }
}

void emit(spdlog::level::level_enum level, std::string_view message,
          std::initializer_list<Field> fields) {
  Output& out = output();
  if (!out.logger.should_log(level)) return;
  std::string line;
  line.reserve(256);
  if (out.json) {
    line += "\"message\":" + json_string(message);
    for (const Field& field : fields) {
      line.append(",\"").append(field.name).append("\":");
      line += field.is_number ? std::string(field.value) : json_string(field.value);
    }
  } else {
    append_escaped(line, message, false);
    for (const Field& field : fields) {
      line.append(" ").append(field.name).append("=");
      append_escaped(line, field.value, true);
    }
  }
  out.logger.log(level, spdlog::string_view_t(line));
}

}  // namespace

void configure(const Options& options) {
  constexpr size_t kFileBytes = size_t{8} << 20U;
  Output& out = output();
  if (!options.file.empty()) {
    out.logger.sinks() = {
        std::make_shared<spdlog::sinks::rotating_file_sink_mt>(options.file, kFileBytes, 1)};
    out.logger.flush_on(spdlog::level::info);
  }
  out.json = options.format == "json";
  out.logger.set_level(spdlog::level::from_str(options.level));
  out.logger.set_pattern(
      out.json ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l",%v})" : "%Y-%m-%dT%T.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void info(std::string_view message, std::initializer_list<Field> fields) {
  emit(spdlog::level::info, message, fields);
}

void warn(std::string_view message, std::initializer_list<Field> fields) {
  emit(spdlog::level::warn, message, fields);
}

void error(std::string_view message, std::initializer_list<Field> fields) {
  emit(spdlog::level::err, message, fields);
}

}  // namespace kiln::log
