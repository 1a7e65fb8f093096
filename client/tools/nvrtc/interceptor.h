// The other end of the drop-in: turns each of a program's NVRTC compiles into a strict request.
// It keeps gRPC, credentials and threads out of that program. Thread-safe.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "client/cli/commands.h"
#include "client/relay/tally.h"
#include "client/tools/nvrtc/verify.h"
#include "common/base/clock.h"
#include "common/nvrtc/call.h"
#include "common/nvrtc/installation.h"

namespace kiln::cli {

class NvrtcRelay {
 public:
  NvrtcRelay(Common common, RunFlags flags, Tally& tally)
      : common_(std::move(common)), flags_(std::move(flags)), tally_(tally) {}

  void read_credentials() noexcept;
  // Has the daemon start and load the likely toolchain, while the program is still importing.
  void get_ready() noexcept;
  // Answers one connection of the drop-in.
  void serve(int socket) noexcept;

 private:
  // An NVRTC that some process has loaded.
  struct Library {
    explicit Library(NvrtcInstallation inspected) : installation(std::move(inspected)) {}

    const NvrtcInstallation installation;
    // Held while the daemon is asked, and guards the rest.
    std::mutex mutex;
    // The daemon's id for it, or why the daemon will not have it. Both are empty until it is asked.
    std::string toolchain;
    std::string refusal;
  };

  Client& client();
  Library& library_of(const NvrtcInstallation& nvrtc);
  Library& library_at(const std::string& path, const std::string& headers);
  // Asks the daemon if it has not been asked yet, or `again`. Throws its refusal.
  std::string toolchain_of(Library& library, bool again = false);
  // Throws the reason for a fall-back. Returns nothing for an answer that --verify did not pass.
  std::optional<NvrtcOutput> compile(Library& library, NvrtcCall call, const std::stop_token& stop);
  v1::TargetResult ask_daemon(Library& library, v1::CompileRequest& request,
                              const CallOptions& call);
  // Counts and reports it, and evicts what it disproves. Returns whether the answer passed.
  bool settle(const std::string& program, const Comparison& comparison);
  std::string evict(const std::string& artifact_id);
  // Prints a line, unless it or many others have been printed already.
  void say_once(const std::string& line);
  // A rank that is killed should not keep a worker busy.
  void cancel_for_dead_callers();

  const Common common_;
  const RunFlags flags_;
  Tally& tally_;
  std::mutex mutex_;
  std::optional<Client> client_;
  // By path and build id; and by the path and the headers that drop-ins give.
  std::map<std::pair<fs::path, std::string>, Library> libraries_;
  std::map<std::pair<std::string, std::string>, Library*> loaded_;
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
