// Where a bucket's name goes in its URL: in the host, or in the path.
#pragma once

#include <string>

namespace kiln {

// The bucket's URL, with no closing slash, as the AWS CLI and boto3 form it. `endpoint` is the
// service's URL, and `is_awss` says that nobody configured it. `style` is the profile's
// `addressing_style`. Throws std::runtime_error for a style that AWS does not define.
std::string bucket_url(const std::string& bucket, const std::string& endpoint, bool is_awss,
                       const std::string& style);

}  // namespace kiln
