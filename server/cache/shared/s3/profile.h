// Reads AWS's settings from the environment variables, and from the chosen profile in the shared
// config and credentials files.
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

  // Returns the profile's value for `key`, or "" if it is not set.
  std::string operator[](const std::string& key) const;
  // Returns the variable AWS_<KEY> if it is set, and otherwise the profile's value for `key`.
  std::string setting(const std::string& key) const;

  std::string region() const;
  // Returns the endpoint of "S3" or "STS", or "" for AWS's own. As in AWS's tools, it is the first
  // of AWS_ENDPOINT_URL_<SERVICE>, AWS_ENDPOINT_URL, the service's endpoint_url in the profile's
  // [services] section and the profile's endpoint_url, unless ignore_configured_endpoint_urls is
  // set. Throws std::runtime_error if a file or a section that could name it cannot be read.
  std::string endpoint(const std::string& service) const;
  // Returns the host name of AWS's own endpoint for `service` in the configured region.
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
