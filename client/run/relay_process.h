// The relay has a process of its own. So whatever befalls it, such as a lack of memory or threads,
// the program goes on with its real library, and `kiln run` lives to pass on signals and a status.
#pragma once

#include "client/relay/flags.h"
#include "client/relay/tally.h"
#include "client/run/supervisor.h"
#include "common/base/files.h"

namespace kiln::cli {

class RelayProcess {
 public:
  // Listens at `socket` by the time it returns. Throws std::system_error.
  RelayProcess(const Common& common, const RunFlags& flags, const fs::path& socket);

  // Ends the process, so that it prints no more, and returns what it counted.
  const Tally& finish();

 private:
  std::shared_ptr<Tally> tally_;
  std::optional<Child> process_;
};

}  // namespace kiln::cli
