// A compiler or a linker whose work the daemon caches. Each plans its steps from a request of its
// own. Thread-safe.
#pragma once

#include "common/base/files.h"
#include "kiln/v1/messages.pb.h"
#include "server/support/counters.h"

namespace kiln {

class Tool {
 public:
  virtual ~Tool() = default;

  // As the proto, statistics and metrics spell it.
  virtual std::string_view name() const = 0;
  virtual std::vector<v1::Toolchain> builds() = 0;
  // Makes the build at `path` one that requests can name. Throws std::runtime_error.
  virtual v1::Toolchain adopt(const fs::path& path) = 0;

  virtual ToolCounters& counters() { return counters_; }

 private:
  ToolCounters counters_;
};

}  // namespace kiln
