// What the interceptors of one `kiln run` share: the daemon, and the lines for the user. It keeps
// gRPC, credentials and threads out of the program. Thread-safe.
#pragma once

#include <map>
#include <set>

#include "client/relay/comparison.h"
#include "client/relay/flags.h"
#include "client/relay/program_paths.h"
#include "client/relay/tally.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/mutex.h"

namespace kiln::cli {

// A library that some process has loaded, as the daemon knows it.
class DaemonBuild {
 public:
  // `adopt` returns the daemon's id for it.
  explicit DaemonBuild(std::function<std::string(Client&)> adopt) : adopt_(std::move(adopt)) {}

  // Asks the daemon if it has not been asked yet, or `again`. Throws its refusal.
  std::string id(Client& client, bool again = false);

 private:
  const std::function<std::string(Client&)> adopt_;
  // Held while the daemon is asked.
  Mutex mutex_;
  std::string id_ KILN_GUARDED_BY(mutex_);
  std::string refusal_ KILN_GUARDED_BY(mutex_);
};

class Session {
 public:
  Session(const Common& common, const RunFlags& flags, Tally& tally)
      : common_(common), flags_(flags), tally_(tally), paths_(flags.base_dir) {}

  const Common& common() const { return common_; }
  const RunFlags& flags() const { return flags_; }
  Tally& tally() const { return tally_; }
  const ProgramPaths& paths() const { return paths_; }

  // Throws while the daemon is taken to be out of reach.
  Client& client();
  // Remembers if `work` finds the daemon out of reach.
  void call(const std::function<void(Client&)>& work);
  // `send` makes a request for one target, with the build's id.
  v1::TargetResult ask(DaemonBuild& build,
                       const std::function<v1::CompileResponse(Client&, const std::string&)>& send);

  // Calls `save` if there is a recording. Its failure is reported, and does not harm the program.
  void record(const std::function<void()>& save);
  // Counts and reports it, and evicts what it disproves. Returns whether the answer passed.
  bool settle(const std::string& name, const char* library, const Comparison& comparison);
  // Prints a line, unless it or many others have been printed already.
  void say_once(const std::string& line);

 private:
  std::string evict(const std::string& artifact_id);

  const Common& common_;
  const RunFlags& flags_;
  Tally& tally_;
  const ProgramPaths paths_;
  Mutex mutex_;
  std::optional<Client> client_ KILN_GUARDED_BY(mutex_);
  std::set<std::string> said_ KILN_GUARDED_BY(mutex_);
  // A daemon that could not be reached is not waited for again at each request.
  Clock::time_point unreachable_until_ KILN_GUARDED_BY(mutex_);
  std::string unreachable_because_ KILN_GUARDED_BY(mutex_);
};

// Throws unless the file is still the one that began with `headers` when a process loaded it.
void check_not_replaced(const fs::path& library, std::string_view headers);

}  // namespace kiln::cli
