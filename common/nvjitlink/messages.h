// Between nvJitLink's calls as plain data and as the proto has them.
#pragma once

#include "common/nvjitlink/call.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

v1::RawLink to_message(LinkOutput output);
LinkOutput from_message(v1::RawLink raw);

}  // namespace kiln
