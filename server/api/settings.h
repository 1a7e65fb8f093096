// The settings with which the daemon was started.
#pragma once

#include "common/base/text.h"
#include "server/api/access.h"
#include "server/core/service.h"
#include "server/support/log.h"

namespace kiln {

struct TlsOptions {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

struct Settings {
  // "unix:PATH" with an absolute path, or "HOST:PORT".
  std::vector<std::string> listen;
  // True if the daemon listens only on the per-user socket, so every caller is the daemon's owner.
  bool per_user = false;
  // Names the socket of a per-user daemon that a client started. It is empty if the daemon was
  // started by hand.
  std::string client_digest;
  uint32_t socket_mode = 0600;
  bool allow_unauthenticated = false;
  bool allow_plaintext = false;
  TlsOptions tls;
  AccessOptions access;
  std::string metrics;
  log::Options log;

  std::vector<std::string> nvrtc;
  std::vector<std::string> nvjitlink;
  std::vector<std::string> nvfatbin;
  ServiceOptions service;

  uint64_t message_bytes = 256 * kMiB;
  uint64_t calls = 4096;
  Seconds file_timeout{20};
  Seconds drain_timeout{25};
  // The daemon exits after it has been idle for this long. 0 means never.
  Seconds idle_exit{0};
  bool detach = false;

  // Every flag with its value and where that came from, for an admin.
  std::vector<v1::Stats::Setting> in_force;
};

// Returns the path of a "unix:" address, or "" for any other address.
inline std::string socket_path_of(const std::string& address) {
  std::string_view path = address;
  return consume(path, "unix://") || consume(path, "unix:") ? std::string(path) : "";
}

}  // namespace kiln
