// AWS's settings: its variables, and the chosen profile of its two shared files.
#pragma once

#include <map>
#include <string>

#include "common/base/files.h"

namespace kiln {

class AwsProfile {
 public:
  // Relative paths start at `folder`. Throws std::runtime_error if the profile that AWS_PROFILE
  // names is in neither file.
  explicit AwsProfile(fs::path folder);

  // Empty if it is not set.
  std::string operator[](const std::string& key) const;
  // From AWS_<KEY>, or else from the profile.
  std::string setting(const std::string& key) const;

  std::string region() const;
  // The endpoint of "S3" or "STS", or "" for AWS's own. As in AWS's tools, it is the first of
  // AWS_ENDPOINT_URL_<SERVICE>, AWS_ENDPOINT_URL, the service's endpoint_url in the profile's
  // [services] section and the profile's endpoint_url, unless ignore_configured_endpoint_urls is
  // set. Throws std::runtime_error if a file or a section that could name it cannot be read.
  std::string endpoint(const std::string& service) const;
  // The host of AWS's own.
  std::string host(const std::string& service) const;
  const fs::path& folder() const { return folder_; }

 private:
  fs::path folder_;
  fs::path config_file_;
  fs::path unreadable_file_;
  std::map<std::string, std::string> values_;
  // The settings of the [services] section that the profile names.
  std::map<std::string, std::string> services_;
};

}  // namespace kiln
