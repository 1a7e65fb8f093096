// Works out where a client connects, and with which credentials. It does not use gRPC.
#pragma once

#include "client/sdk/cpp/per_user_daemon.h"
#include "kiln/client.h"

namespace kiln {

struct Endpoint {
  // Fills in what `options` leaves to the environment. Throws a ServiceError.
  explicit Endpoint(ClientOptions options);

  // The address for a new connection. The per-user daemon is started first, if it may be.
  // Throws a ServiceError.
  std::string address_to_connect() const;

  // Returns whether the address stands for several replicas, over which work is spread.
  bool is_fleet() const;
  // The HOST:PORT that the server's certificate must be valid for, where gRPC cannot tell by
  // itself. Otherwise it is empty.
  std::string authority() const;

  // Either the address is set, or the per-user daemon is.
  std::string address;
  std::optional<PerUserDaemon> per_user;
  bool may_start = false;
  // The install_label of this environment's NVRTC, or empty.
  std::string nvrtc;
  std::string token;
  bool tls = false;
  // The contents of the PEM files.
  std::string ca;
  std::string certificate;
  std::string key;
};

// Throws a ServiceError if calls would leave this machine without TLS, and the user has not allowed
// that. It reads no file, so a token in a pipe is left for the Endpoint.
void check_transport_security(const ClientOptions& options);

// Whether the variable is 1, true, yes or on, in either case.
bool is_switched_on(const char* variable);

}  // namespace kiln
