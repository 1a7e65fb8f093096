// `kiln run`.
#pragma once

#include "client/relay/flags.h"

namespace kiln::cli {

int run(const Common& common, const RunFlags& flags);

}  // namespace kiln::cli
