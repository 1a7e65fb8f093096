// A compiler that runs in the caller's process. The daemon has no build of it.
#pragma once

#include "server/step/tool.h"
#include "server/tools/caller/holders.h"

namespace kiln {

class CallerTool : public Tool {
 public:
  explicit CallerTool(std::string_view name) : name_(name) {}

  std::string_view name() const override { return name_; }
  std::vector<v1::Toolchain> builds() override { return {}; }
  v1::Toolchain adopt(const fs::path& /*path*/) override {
    throw std::runtime_error(name_ + " runs in its callers, so the daemon cannot load it");
  }

  LeaseHolders& holders() { return holders_; }

 private:
  const std::string name_;
  LeaseHolders holders_;
};

}  // namespace kiln
