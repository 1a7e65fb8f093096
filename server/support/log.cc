#include "server/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/private_files.h"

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

// The log names callers' files, so it is private. A mode that the operator chose, such as 640, is
// kept for the files that follow it when the log is rotated.
spdlog::sink_ptr open_log_file(const fs::path& path) {
  constexpr size_t kMaxFileBytes = size_t{8} << 20U;
  create_private_folders(path.parent_path());
  create_private_file(path);
  // A link, such as /dev/stdout, may lead to a file that is not the daemon's.
  if (fs::is_regular_file(fs::symlink_status(path))) revoke_default_access(path);
  spdlog::file_event_handlers handlers;
  handlers.before_open = [mode = fs::status(path).permissions()](const std::string& name) {
    create_private_file(name, mode);
  };
  return std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, kMaxFileBytes, 1, false,
                                                                handlers);
}

}  // namespace

void configure(const Options& options) {
  Output& out = output();
  if (!options.file.empty()) {
    out.logger.sinks() = {open_log_file(options.file)};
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
