// A compiler or a linker whose work the daemon caches. Each tool plans its steps from its own type
// of request. Thread-safe.
#pragma once

#include "common/base/files.h"
#include "kiln/v1/messages.pb.h"
#include "server/support/counters.h"

namespace kiln {

class Tool {
 public:
  virtual ~Tool() = default;

  // Returns the tool's name as the proto, statistics and metrics spell it.
  virtual std::string_view name() const = 0;
  virtual std::vector<v1::Toolchain> builds() = 0;
  // Registers the build of the tool at `path`, so that requests can name it. Throws
  // std::runtime_error on failure.
  virtual v1::Toolchain adopt(const fs::path& path) = 0;

  virtual ToolCounters& counters() { return counters_; }

 private:
  ToolCounters counters_;
};

}  // namespace kiln
