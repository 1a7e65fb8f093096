#pragma once

#include <grpcpp/impl/service_type.h>

#include "server/api/calls.h"
#include "server/api/settings.h"

namespace kiln {

// Creates the daemon's gRPC handlers. Each handler checks the caller's role, calls the Service and
// converts the result.
std::unique_ptr<grpc::Service> make_handlers(const Settings& settings, Service& service,
                                             Calls& calls);

}  // namespace kiln
