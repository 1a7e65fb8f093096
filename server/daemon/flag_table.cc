#include "server/daemon/flag_table.h"

#include <cmath>

namespace kiln {
namespace {

std::string source_of(const CLI::Option& option, const std::vector<std::string>& arguments) {
  if (option.count() == 0) return "default";
  // CLI11 counts a value from a variable as it does one from the command line.
  for (const std::string& argument : arguments) {
    if (argument.substr(0, argument.find('=')) == option.get_name()) return "flag";
  }
  return option.get_envname();
}

}  // namespace

std::string size_text(std::optional<uint64_t> bytes) {
  if (!bytes) return "";
  for (const auto& [unit, suffix] : {std::pair{1024 * kMiB, "G"}, {kMiB, "M"}, {kKiB, "K"}}) {
    if (*bytes > 0 && *bytes % unit == 0) return std::to_string(*bytes / unit) + suffix;
  }
  return std::to_string(*bytes);
}

std::string time_text(std::optional<Seconds> time) {
  if (!time) return "";
  const double seconds = time->count();
  for (const auto& [unit, suffix] : {std::pair{86400.0, "d"}, {3600.0, "h"}, {60.0, "m"}}) {
    if (seconds > 0 && std::fmod(seconds, unit) == 0)
      return fmt::format("{}{}", seconds / unit, suffix);
  }
  return fmt::format("{}s", seconds);
}

std::string url_without_secrets(const std::string& url) {
  if (url.starts_with("file://")) return url;
  std::string_view rest = url;
  std::string shown;
  if (const std::string_view scheme = leading_identifier(rest);
      consume(rest, std::string(scheme) + "://")) {
    shown = std::string(scheme) + "://";
  }
  // A password may hold any character, so all before the last "@" is left out.
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    shown += "***";
    rest.remove_prefix(at);
  }
  const size_t query = rest.find_first_of("?#");
  return shown.append(rest.substr(0, query)).append(query == std::string_view::npos ? "" : "?***");
}

DescribeSettings FlagTable::describer(const std::vector<std::string>& arguments) const {
  std::vector<std::pair<v1::Stats::Setting, std::function<std::string()>>> flags;
  for (const auto& [option, text] : flags_) {
    v1::Stats::Setting& setting = flags.emplace_back(v1::Stats::Setting(), text).first;
    setting.set_name(option->get_name());
    setting.set_source(source_of(*option, arguments));
  }
  return [flags = std::move(flags)] {
    std::vector<v1::Stats::Setting> settings;
    settings.reserve(flags.size());
    for (const auto& [setting, text] : flags)
      settings.emplace_back(setting).set_value(valid_utf8(text()));
    return settings;
  };
}

}  // namespace kiln
