// Whether traffic to a host stays on this machine, where it needs no encryption.
#pragma once

#include <string_view>

namespace kiln {

// True for "localhost", for 127.0.0.0/8 and for ::1, which may be in brackets. `host` has no port.
// Other names are not looked up, because the answer could differ when the connection is made.
bool is_loopback_host(std::string_view host);

}  // namespace kiln
