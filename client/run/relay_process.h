// Runs the relay in a process of its own. If the relay fails, for example for lack of memory or
// threads, the program goes on with its real compilers, and `kiln run` can still forward signals
// and return the program's exit status.
#pragma once

#include "client/relay/interceptor.h"
#include "client/run/supervisor.h"

namespace kiln::cli {

class RelayProcess {
 public:
  // Forks the relay, which works on its own copies of the arguments. `socket` accepts connections
  // by the time the constructor returns. Throws std::system_error.
  RelayProcess(Session& session, const std::vector<Tool>& tools, const Interceptors& interceptors,
               const fs::path& socket);

  // Lets the relay log its last events, and ends it unless `stays()` becomes true. Returns "" if
  // all calls were logged, and otherwise the reason why some may have no event.
  std::string finish(bool has_program_failed);
  // Whether the relay keeps running after `finish`, to serve processes that have outlived the
  // program. If so, the relay removes its socket's folder when those processes have ended.
  bool stays() const { return stays_; }

 private:
  Fd control_;
  std::optional<Child> process_;
  bool stays_ = false;
};

}  // namespace kiln::cli
