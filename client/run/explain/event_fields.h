// Converts a message from Kiln's code in the program, which does not link protobuf, to an Event.
#pragma once

#include "client/guest/protocol.h"
#include "client/run/explain/event.pb.h"

namespace kiln::explaining {

// Each tag is the path of a field, such as "launch.grid.x". Other tags are ignored.
Event event_in(const protocol::Message& message);

}  // namespace kiln::explaining
