// Checks the security settings of the connection to the shared tier when the daemon starts. If a
// check fails, the function throws std::runtime_error with a message for the operator.
#pragma once

#include "server/cache/shared/shared_store.h"

namespace kiln {

// Refuses a server beyond loopback that is reached without TLS, unless `is_allowed`. `what` names
// the setting, and `tls_scheme` is the scheme to use instead.
void check_plaintext_is_allowed(const std::string& host, bool is_allowed, const std::string& what,
                                const std::string& tls_scheme);

// Refuses --remote-ca for a tier that has no TLS, since the operator evidently believes that the
// tier uses TLS.
void check_no_ca_is_given(const SharedOptions& options, const std::string& scheme);

// Returns the absolute path of a PEM file that has a block of this `kind`, such as "CERTIFICATE".
// `what` names its setting.
std::string checked_pem_file(const std::string& file, const std::string& kind,
                             const std::string& what);

// Returns the file of CA certificates to trust. The path is absolute, since a daemon that detaches
// leaves its working directory. A `given` file must hold a certificate, and `what` names its
// setting. If `given` is empty, returns the system's file, or "" if none is found. The search is
// needed because a bundled libcurl knows only the paths of the machine that built it.
std::string ca_file_or_systems(const std::string& given, const std::string& what);

}  // namespace kiln
