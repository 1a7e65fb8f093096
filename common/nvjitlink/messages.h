// Converts nvJitLink's output between LinkOutput and the protobuf message RawLink.
#pragma once

#include "common/nvjitlink/call.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

v1::RawLink to_message(LinkOutput output);
LinkOutput from_message(v1::RawLink raw);

}  // namespace kiln
