// The daemon's end of a kiln-worker process, which forks the workers of one toolchain.
// Thread-safe. Its calls throw wire::Broken once the process has died.
#pragma once

#include <sys/types.h>

#include <mutex>

#include "common/ipc/wire.h"
#include "server/tools/nvrtc/toolchain_info.h"

namespace kiln {

class Zygote {
 public:
  // Throws std::runtime_error, saying why NVRTC does not work.
  Zygote(const NvrtcInstallation& installation, const fs::path& program, bool try_pch);
  Zygote(const Zygote&) = delete;
  Zygote& operator=(const Zygote&) = delete;
  ~Zygote();

  const ToolchainInfo& info() const { return info_; }
  // Such as "landlock, seccomp".
  const std::string& sandbox() const { return sandbox_; }
  pid_t pid() const { return pid_; }

  std::pair<pid_t, Fd> fork_worker();
  // Kills the worker if it still runs, and returns its wait status.
  int reap(pid_t worker);

 private:
  void read_greeting();
  void stop();
  int ask(wire::Writer& request, int attached = -1);

  ToolchainInfo info_;
  std::string sandbox_;
  pid_t pid_ = -1;
  std::mutex mutex_;
  Fd socket_;
};

}  // namespace kiln
