// The Tool for NVRTC. It holds the toolchains, and the state that all NVRTC compiles share.
// Thread-safe.
#pragma once

#include "server/step/tool.h"
#include "server/tools/nvrtc/pch/cache.h"
#include "server/tools/nvrtc/toolchains.h"

namespace kiln {

struct NvrtcOptions {
  uint64_t pch_bytes = 2048 * kMiB;
  fs::path pch_folder = "/tmp";
};

// Why a compile was not cached, and why it used no precompiled header, for `kiln explain` and the
// log. Each text is empty if there is nothing to explain.
struct Reasons {
  // Set if the same key and manifest might not give the same output again.
  std::string not_cached;
  std::string no_pch;
};

class NvrtcTool : public Tool {
 public:
  NvrtcTool(const NvrtcOptions& options, ContentStore& contents, const WorkerContext& context);

  std::string_view name() const override { return "nvrtc"; }
  std::vector<v1::Toolchain> builds() override;
  v1::Toolchain adopt(const fs::path& path) override;

  Toolchains& toolchains() { return toolchains_; }
  std::vector<fs::path> libraries();
  uint64_t pch_bytes() { return pchs_.bytes(); }

 private:
  friend class NvrtcStep;

  v1::Toolchain describe(const Toolchain& toolchain);
  void remember_reasons(const std::string& key, Reasons reasons);
  std::optional<Reasons> recent_reasons(const std::string& key);

  const Limits& limits_;
  ContentStore& contents_;
  Toolchains toolchains_;
  PchCache pchs_;
  Mutex mutex_;
  Lru<Reasons> reasons_by_key_ KILN_GUARDED_BY(mutex_){1024};
};

}  // namespace kiln
