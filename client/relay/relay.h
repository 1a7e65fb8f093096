// Answers the drop-in and the Python hook, each connection through its tool's part. Thread-safe.
#pragma once

#include "client/relay/caller_entries.h"
#include "client/relay/interceptor.h"
#include "client/relay/session.h"

namespace kiln::cli {

class Relay {
 public:
  // The arguments must outlive it.
  Relay(const Common& common, const RunFlags& flags, Tally& tally);

  void read_credentials() noexcept;
  // Has the daemon start, while the program is still importing.
  void get_ready() noexcept;
  void serve(int socket) noexcept;

 private:
  wire::Writer answer(const std::string& tool, wire::Reader& request, const std::stop_token& stop);
  // A rank that is killed should not keep a worker busy.
  void cancel_for_dead_callers();

  Session session_;
  std::map<std::string, std::unique_ptr<Interceptor>> interceptors_;
  Mutex mutex_;
  // By socket.
  std::map<int, std::stop_source> callers_ KILN_GUARDED_BY(mutex_);
  std::jthread watcher_ =
      every(std::chrono::milliseconds(200), [this] { cancel_for_dead_callers(); });
};

}  // namespace kiln::cli
