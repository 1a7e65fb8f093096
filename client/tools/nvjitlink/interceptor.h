#pragma once

#include "client/relay/interceptor.h"
#include "client/relay/session.h"

namespace kiln::cli {

std::unique_ptr<Interceptor> make_nvjitlink_interceptor(Session& session);

}  // namespace kiln::cli
