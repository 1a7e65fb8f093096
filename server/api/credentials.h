// What a gRPC call shows of its caller.
#pragma once

#include <grpcpp/server_context.h>

#include "server/api/access.h"

namespace kiln {

// Empty if the call has no such header.
std::string header_of(const grpc::CallbackServerContext& context, const char* name);

Credentials credentials_of(const grpc::CallbackServerContext& context);

}  // namespace kiln
