// Finds the GPUs on which a manifest's variants fit, and the GPUs on which no variant of a group
// fits.
#pragma once

#include "client/warm/manifest.h"

namespace kiln::cli {

// Returns the GPUs on which the result compiled and none of its launches is refused.
std::vector<v1::Device> gpus_that_fit(const v1::TargetResult& result);

// Returns a NO_VARIANT_FITS error for each GPU on which no variant of a required group fits. A
// group is required unless all of its variants are optional. `results` is parallel to `items`.
std::vector<v1::Error> unserved_gpus(const std::vector<WarmItem>& items,
                                     const std::vector<v1::BatchResult>& results);

}  // namespace kiln::cli
