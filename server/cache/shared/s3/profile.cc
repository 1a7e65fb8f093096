#include "server/cache/shared/s3/profile.h"

#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln {

AwsProfile::AwsProfile(fs::path folder) : folder_(std::move(folder)) {
  const fs::path home = environment("HOME");
  const auto file = [&](const char* variable, const char* name) {
    const std::string given = environment(variable);
    if (given.empty()) return home / ".aws" / name;
    return given.starts_with("~/") ? home / given.substr(2) : folder_ / given;
  };
  const std::string chosen = environment("AWS_PROFILE");
  const std::string name = chosen.empty() ? "default" : chosen;
  const fs::path config = file("AWS_CONFIG_FILE", "config");
  const fs::path credentials = file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  bool found = name == "default" && read(config, name);
  found |= read(config, "profile " + name);
  found |= read(credentials, name);
  if (!found && !chosen.empty()) {
    throw std::runtime_error(fmt::format("the profile '{}' of AWS_PROFILE is not in {} or {}", name,
                                         config.string(), credentials.string()));
  }
}

bool AwsProfile::read(const fs::path& file, const std::string& section) {
  if (::access(file.c_str(), R_OK) != 0) return false;
  const std::string text = read_text_file(file);
  bool found = false;
  bool within = false;
  // An indented line after a key with no value belongs to that key.
  bool nested = false;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    const size_t equals = line.find('=');
    if (line.starts_with('[')) {
      within = join(split(between(line, "[", "]").value_or(""), ' '), " ") == section;
      found = found || within;
      nested = false;
    } else if (within && equals != std::string_view::npos && is_identifier_char(line[0]) &&
               !(nested && whole[0] != line[0])) {
      const std::string_view value = trim(line.substr(equals + 1));
      nested = value.empty();
      values_[lower(trim(line.substr(0, equals)))] = value;
    }
  }
  return found;
}

std::string AwsProfile::operator[](const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::string AwsProfile::setting(const std::string& key) const {
  const std::string variable = "AWS_" + upper(key);
  const std::string given(trim(environment(variable.c_str())));
  return given.empty() ? (*this)[key] : given;
}

std::string AwsProfile::region() const {
  for (const std::string& region :
       {environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"), (*this)["region"]}) {
    if (!trim(region).empty()) return std::string(trim(region));
  }
  return "us-east-1";
}

std::string AwsProfile::endpoint(const std::string& service) const {
  const std::string own = setting("endpoint_url_" + service);
  return own.empty() ? setting("endpoint_url") : own;
}

std::string AwsProfile::host(const std::string& service) const {
  return fmt::format("{}.{}.amazonaws.com{}", lower(service), region(),
                     region().starts_with("cn-") ? ".cn" : "");
}

}  // namespace kiln
