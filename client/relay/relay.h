// Answers the calls of a program's processes, each on a thread of its own. Thread-safe.
#pragma once

#include <list>

#include "client/relay/interceptor.h"

namespace kiln::cli {

class Relay {
 public:
  // Starts to serve the connections of `listener`. The references must outlive the relay.
  Relay(Session& session, const std::vector<Tool>& tools, const Interceptors& interceptors,
        Fd listener);
  // Calls `stop`, and waits for all threads.
  ~Relay();

  // Cuts off the calls that are still under way, and accepts no more. Waits until their events have
  // been logged, and returns false if that wait times out.
  bool stop();
  // Like `stop`, but cuts off only the calls whose processes have gone. The relay goes on serving.
  bool finish_abandoned_calls();

 private:
  // Returns false if the system cannot start another thread.
  bool start_thread() KILN_REQUIRES(mutex_);
  // Cancels the calls whose connections have been closed, and returns whether there are any.
  bool cancel_abandoned_calls() KILN_REQUIRES(mutex_);
  void accept_calls();
  void serve(int socket, const std::stop_token& stop) noexcept;
  void watch();

  Session& session_;
  const std::vector<Tool>& tools_;
  const Interceptors& interceptors_;
  const Fd listener_;
  const bool shows_progress_ = ::isatty(STDERR_FILENO) != 0;
  Mutex mutex_;
  CondVar call_ended_;
  bool is_stopping_ KILN_GUARDED_BY(mutex_) = false;
  // The calls that are under way, by socket.
  std::map<int, std::stop_source> calls_ KILN_GUARDED_BY(mutex_);
  std::list<std::jthread> threads_ KILN_GUARDED_BY(mutex_);
  std::jthread watcher_ = every(std::chrono::milliseconds(200), [this] { watch(); });
};

}  // namespace kiln::cli
