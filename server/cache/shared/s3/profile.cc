#include "server/cache/shared/s3/profile.h"

#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln {
namespace {

using IniSection = std::map<std::string, std::string>;

// Such as "profile ci" for `[profile  "ci"]`.
std::string ini_section_name(std::string_view line) {
  std::string name = replace_all(between(line, "[", "]").value_or(""), "\t", " ");
  std::erase_if(name, [](char c) { return c == '"' || c == '\''; });
  return join(split(name, ' '), " ");
}

// A comment starts at a '#' or a ';' that follows white space.
std::string_view without_ini_comment(std::string_view value) {
  for (const char* start : {" #", " ;", "\t#", "\t;"}) value = value.substr(0, value.find(start));
  return value;
}

// The sections by name. A setting that is indented under `s3 =` is named "s3.endpoint_url".
std::map<std::string, IniSection> parse_aws_file(const std::string& text) {
  std::map<std::string, IniSection> sections;
  IniSection* section = nullptr;
  // The last key that had no value, and how far it was indented.
  std::string parent;
  size_t parent_indent = 0;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (line.starts_with('[')) {
      section = &sections[ini_section_name(line)];
      parent.clear();
      continue;
    }
    const size_t separator = line.find_first_of("=:");
    if (section == nullptr || separator == std::string::npos || !is_identifier_char(line[0]))
      continue;
    const std::string key = lower(trim(line.substr(0, separator)));
    const std::string_view rest = line.substr(separator + 1);
    const std::string_view value =
        trim(key == "credential_process" ? rest : without_ini_comment(rest));
    const size_t indent = whole.find_first_not_of(" \t");
    if (!parent.empty() && indent > parent_indent) {
      (*section)[fmt::format("{}.{}", parent, key)] = value;
      continue;
    }
    (*section)[key] = value;
    parent = value.empty() ? key : "";
    parent_indent = indent;
  }
  return sections;
}

std::string aws_variable(const std::string& key) {
  return std::string(trim(environment(("AWS_" + upper(key)).c_str())));
}

}  // namespace

AwsProfile::AwsProfile(fs::path folder) : folder_(std::move(folder)) {
  const fs::path home = environment("HOME");
  const auto file = [&](const char* variable, const char* name) {
    const std::string given = environment(variable);
    if (given.empty()) return home / ".aws" / name;
    return given.starts_with("~/") ? home / given.substr(2) : folder_ / given;
  };
  const auto sections_of = [&](const fs::path& path) {
    if (::access(path.c_str(), R_OK) == 0) return parse_aws_file(read_text_file(path));
    if (::access(path.c_str(), F_OK) == 0) unreadable_file_ = path;
    return std::map<std::string, IniSection>();
  };
  config_file_ = file("AWS_CONFIG_FILE", "config");
  const fs::path credentials_file = file("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  const auto config = sections_of(config_file_);
  const auto credentials = sections_of(credentials_file);

  const std::string variable = aws_variable("profile").empty() ? "DEFAULT_PROFILE" : "PROFILE";
  const std::string chosen = aws_variable(variable);
  const std::string name = chosen.empty() ? "default" : chosen;
  const auto take = [&](const std::map<std::string, IniSection>& from, const std::string& section) {
    if (!from.contains(section)) return false;
    for (const auto& [key, value] : from.at(section)) values_[key] = value;
    return true;
  };
  bool found = name == "default" && take(config, name);
  found |= take(config, "profile " + name);
  found |= take(credentials, name);
  if (!found && !chosen.empty()) {
    throw std::runtime_error(fmt::format("the profile '{}' of AWS_{} is not in {} or {}", name,
                                         variable, config_file_.string(),
                                         credentials_file.string()));
  }
  if (const auto services = config.find("services " + (*this)["services"]);
      services != config.end()) {
    services_ = services->second;
  }
}

std::string AwsProfile::operator[](const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::string AwsProfile::setting(const std::string& key) const {
  const std::string given = aws_variable(key);
  return given.empty() ? (*this)[key] : given;
}

std::string AwsProfile::region() const {
  for (const std::string& region :
       {aws_variable("region"), aws_variable("default_region"), (*this)["region"]}) {
    if (!region.empty()) return region;
  }
  return "us-east-1";
}

std::string AwsProfile::endpoint(const std::string& service) const {
  if (lower(setting("ignore_configured_endpoint_urls")) == "true") return "";
  for (const std::string& url :
       {aws_variable("endpoint_url_" + service), aws_variable("endpoint_url")}) {
    if (!url.empty()) return url;
  }
  // To pass over what cannot be read would send requests to AWS that are meant for another service.
  if (!unreadable_file_.empty()) {
    throw std::runtime_error(fmt::format("{} cannot be read, and it may name the endpoint of {}",
                                         unreadable_file_.string(), service));
  }
  if (!(*this)["services"].empty() && services_.empty()) {
    throw std::runtime_error(
        fmt::format("the AWS profile names [services {}], which is missing or empty in {}",
                    (*this)["services"], config_file_.string()));
  }
  const auto own = services_.find(lower(service) + ".endpoint_url");
  return own != services_.end() && !own->second.empty() ? own->second : (*this)["endpoint_url"];
}

std::string AwsProfile::host(const std::string& service) const {
  return fmt::format("{}.{}.amazonaws.com{}", lower(service), region(),
                     region().starts_with("cn-") ? ".cn" : "");
}

}  // namespace kiln
