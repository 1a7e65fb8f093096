// The daemon's end of a worker program, which loads one library and forks the workers that run it.
// Thread-safe. Its calls throw wire::Broken once the process has died.
#pragma once

#include <sys/types.h>

#include "common/base/mutex.h"
#include "common/ipc/wire.h"

namespace kiln {

class Zygote {
 public:
  // Throws std::runtime_error, saying why the library does not work.
  explicit Zygote(std::vector<std::string> arguments);
  Zygote(const Zygote&) = delete;
  Zygote& operator=(const Zygote&) = delete;
  ~Zygote();

  // What the tool had to say when it had loaded.
  wire::Reader take_greeting() { return std::move(greeting_); }
  // Such as "landlock, seccomp".
  const std::string& sandbox() const { return sandbox_; }
  pid_t pid() const { return pid_; }

  std::pair<pid_t, Fd> fork_worker();
  // Kills the worker if it still runs, and returns its wait status.
  int reap(pid_t worker);

 private:
  void read_greeting(int socket);
  void stop() const;
  int ask(wire::Writer& request, int attached = -1);

  wire::Reader greeting_;
  std::string sandbox_;
  pid_t pid_ = -1;
  Mutex mutex_;
  Fd socket_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln
