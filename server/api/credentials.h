// Reads a caller's headers and credentials from a gRPC call.
#pragma once

#include <grpcpp/server_context.h>

#include "server/api/access.h"

namespace kiln {

// Returns "" if the call has no such header.
std::string header_of(const grpc::CallbackServerContext& context, const char* name);

Credentials credentials_of(const grpc::CallbackServerContext& context);

}  // namespace kiln
