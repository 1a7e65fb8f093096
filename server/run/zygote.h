// The daemon's handle on a zygote: a process that loads one library, and then forks the workers
// that run it. Thread-safe. Methods throw wire::Broken once the process has died.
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

  // Returns what the tool reported after loading its library. Call this only once.
  wire::Reader take_greeting() { return std::move(greeting_); }
  // Returns the mechanisms that confine the workers, such as "landlock, seccomp".
  const std::string& sandbox() const { return sandbox_; }
  pid_t pid() const { return pid_; }

  // Returns the new worker's pid and the socket to it. Throws std::runtime_error if fork fails.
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
