// The other end of the drop-in: turns each of a program's NVRTC compiles into a strict request.
// It keeps gRPC, credentials and threads out of that program. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "client/cli/commands.h"
#include "common/base/clock.h"
#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

class NvrtcRelay {
 public:
  struct Tally {
    uint64_t compiles = 0;
    uint64_t hits = 0;
    uint64_t fall_backs = 0;
    double saved_seconds = 0;
    bool recording_failed = false;
  };

  // `record` is the recording's folder, or empty.
  NvrtcRelay(Common common, NvrtcInstallation nvrtc, fs::path record)
      : common_(std::move(common)), nvrtc_(std::move(nvrtc)), record_(std::move(record)) {}

  // Has the daemon start and load the toolchain, while the program is still importing.
  void get_ready() noexcept;
  // Answers one connection of the drop-in.
  void serve(int socket) noexcept;
  Tally tally();

 private:
  Client& client();
  // Throws the reason why the real library must do the work.
  NvrtcOutput compile(const NvrtcCall& call, const std::stop_token& stop);
  v1::TargetResult ask_daemon(const v1::CompileRequest& request, const CallOptions& call);
  void fall_back(const std::string& reason);
  // A rank that is killed should not keep a worker busy.
  void cancel_for_dead_callers();

  const Common common_;
  const NvrtcInstallation nvrtc_;
  const fs::path record_;
  std::mutex mutex_;
  std::optional<Client> client_;
  Tally tally_;
  std::set<std::string> said_;
  // A daemon that could not be reached is not waited for again at each compile.
  Clock::time_point unreachable_until_;
  std::string unreachable_because_;
  // By socket.
  std::map<int, std::stop_source> callers_;
  std::jthread watcher_ =
      every(std::chrono::milliseconds(200), [this] { cancel_for_dead_callers(); });
};

}  // namespace kiln::cli
