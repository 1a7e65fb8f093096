// Sends a call of one of NVIDIA's compiler libraries to its LibraryInterceptor in the relay.
#pragma once

#include "client/guest/connection.h"
#include "client/guest/drop_in/binding.h"

namespace kiln::dropin {

struct Answer {
  // Empty if the real library must do the work. The relay has then told the user why.
  std::optional<guest::Message> reply;
  // The relay times the real library's work until this is closed.
  Fd connection;
};

// `call` holds the tool's own fields. If `refusal` is not empty, the call cannot be served for that
// reason, and the relay only counts it.
Answer ask_relay(const Binding& real, std::string refusal, guest::Message call);

}  // namespace kiln::dropin
