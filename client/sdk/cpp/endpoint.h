// Works out where a client connects, and with which credentials. It does not use gRPC.
#pragma once

#include "client/sdk/cpp/per_user_daemon.h"
#include "kiln/client.h"

namespace kiln {

struct Endpoint {
  // Reads the options that are left empty from the environment. Throws a ServiceError if the
  // settings cannot be used.
  explicit Endpoint(ClientOptions options);

  // Returns the address for a new connection. Starts the per-user daemon first if `may_start` is
  // set, and throws a ServiceError if the daemon does not start.
  std::string address_to_connect() const;

  // Returns whether the address stands for several replicas, over which work is spread.
  bool is_fleet() const;
  // Returns the HOST:PORT that the server's certificate must be valid for, if the address is a
  // list, from which gRPC cannot derive a host name. Returns "" for any other address.
  std::string authority() const;

  // Exactly one of `address` and `per_user` is set.
  std::string address;
  std::optional<PerUserDaemon> per_user;
  bool may_start = false;
  // The install_label of this environment's NVRTC. It is empty if there is no NVRTC, or if
  // ClientOptions::own_nvrtc does not apply.
  std::string nvrtc;
  std::string token;
  bool tls = false;
  // The contents of the PEM files.
  std::string ca;
  std::string certificate;
  std::string key;
};

// Throws a ServiceError if calls would leave this machine without TLS, and the user has not allowed
// that. It reads no file, because a token file may be a pipe, which Endpoint must still be able to
// read.
void check_transport_security(const ClientOptions& options);

// Returns whether the environment variable is 1, true, yes or on, in upper or lower case.
bool is_switched_on(const char* variable);

}  // namespace kiln
