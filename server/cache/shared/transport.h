// What the daemon requires of a connection to the shared tier before it starts. Each function
// throws std::runtime_error with a message for the operator.
#pragma once

#include "server/cache/shared/shared_store.h"

namespace kiln {

// Refuses a server beyond loopback that is reached without TLS, unless `is_allowed`. `what` names
// the setting, and `tls_scheme` is the scheme to use instead.
void check_plaintext_is_allowed(const std::string& host, bool is_allowed, const std::string& what,
                                const std::string& tls_scheme);

// Refuses --remote-ca for a tier that has no TLS, since the operator believes that it has.
void check_no_ca_is_given(const SharedOptions& options, const std::string& scheme);

// Returns the absolute path of a PEM file that has a block of this `kind`, such as "CERTIFICATE".
// `what` names its setting.
std::string checked_pem_file(const std::string& file, const std::string& kind,
                             const std::string& what);

// The certificates to trust, as an absolute path, since a daemon that detaches leaves its working
// directory. A `given` file must hold a certificate, and `what` names its setting. With none given,
// the system's: a bundled libcurl knows only those of the machine that built it.
std::string ca_file_or_systems(const std::string& given, const std::string& what);

}  // namespace kiln
