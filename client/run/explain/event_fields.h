// Reads what a guest, which has no protobuf, says of a call.
#pragma once

#include "client/guest/protocol.h"
#include "client/run/explain/event.pb.h"

namespace kiln::explaining {

// Each tag is the path of a field, such as "launch.grid.x". Other tags are passed over.
Event event_in(const protocol::Message& message);

}  // namespace kiln::explaining
