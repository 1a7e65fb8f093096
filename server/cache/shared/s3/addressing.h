// Decides whether a bucket's name goes in the host or in the path of its URL.
#pragma once

#include <string>

namespace kiln {

// Returns the bucket's URL, with no trailing slash, as the AWS CLI and boto3 form it. `endpoint` is
// the service's URL, and `is_awss` is true if that URL is AWS's own because no endpoint was
// configured. `style` is the profile's `addressing_style`. Throws std::runtime_error for a style
// that AWS does not define.
std::string bucket_url(const std::string& bucket, const std::string& endpoint, bool is_awss,
                       const std::string& style);

}  // namespace kiln
