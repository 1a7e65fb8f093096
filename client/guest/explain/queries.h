// What the driver says of a GPU and a kernel. Each tag is the path of a field in the Event of
// client/run/explain/event.proto.
#pragma once

#include "client/guest/connection.h"

namespace kiln::explaining {

using guest::Message;

void add_result(Message& event, int result);
// A negative ordinal means the current device.
void add_device(Message& event, int ordinal);
// `handle` is a CUfunction or a CUkernel, or null. `name` serves where the driver gives none.
void add_kernel(Message& event, void* handle, const char* name, int ordinal);

}  // namespace kiln::explaining
