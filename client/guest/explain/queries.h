// Asks the driver about a result code, a GPU or a kernel, and adds the answers to an event. Each
// tag is the path of a field in the Event of client/run/explain/event.proto.
#pragma once

#include "client/guest/connection.h"

namespace kiln::explaining {

using guest::Message;

void add_result(Message& event, int result);
// A negative ordinal means the current device.
void add_device(Message& event, int ordinal);
// `handle` is a CUfunction, a CUkernel or null. `name` is used if the driver gives no name.
void add_kernel(Message& event, void* handle, const char* name, int ordinal);

}  // namespace kiln::explaining
