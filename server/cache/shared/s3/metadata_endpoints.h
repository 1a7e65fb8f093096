// Decides which endpoints may be asked for a container's or an instance's credentials. These
// functions read no variable and make no connection. They throw std::runtime_error for a setting
// that is malformed or not allowed. The error names no more of a URL than its host.
#pragma once

#include <string>

namespace kiln {

// Returns the URL for the container's credentials, given AWS_CONTAINER_CREDENTIALS_RELATIVE_URI and
// AWS_CONTAINER_CREDENTIALS_FULL_URI. Returns "" if neither is set. As in AWS's SDKs, the relative
// URI takes precedence, and without TLS the full URI may name only loopback or the address of ECS's
// or EKS's agent.
std::string container_credentials_url(const std::string& relative_uri, const std::string& full_uri);

// Returns the URL of the instance metadata service, with no trailing slash, given the settings
// ec2_metadata_service_endpoint and ec2_metadata_service_endpoint_mode.
std::string instance_metadata_url(std::string endpoint, const std::string& mode);

}  // namespace kiln
