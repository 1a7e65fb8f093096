// The relay has a process of its own. So whatever befalls it, such as a lack of memory or threads,
// the program goes on with its real compilers, and `kiln run` lives to pass on signals and a
// status.
#pragma once

#include "client/relay/interceptor.h"
#include "client/run/supervisor.h"

namespace kiln::cli {

class RelayProcess {
 public:
  // Listens at `socket` by the time it returns. The process works on its own copies of the
  // arguments. Throws std::system_error.
  RelayProcess(Session& session, const std::vector<Tool>& tools, const Interceptors& interceptors,
               const fs::path& socket);

  // Lets the relay log its last events, and ends it. Returns why some calls may have no event, or
  // an empty text.
  std::string finish(bool has_program_failed);
  // Whether the relay, once finished, goes on for processes that have outlived the program. It
  // then removes its socket's folder when they have ended.
  bool stays() const { return stays_; }

 private:
  Fd control_;
  std::optional<Child> process_;
  bool stays_ = false;
};

}  // namespace kiln::cli
