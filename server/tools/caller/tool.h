// Represents the compilers that run in callers' processes, such as Triton. The daemon has no build
// of such a tool, and knows it only by the name that a caller gives.
#pragma once

#include <map>

#include "server/step/tool.h"
#include "server/tools/caller/holders.h"

namespace kiln {

// What all caller tools share. Thread-safe.
class CallerTools {
 public:
  // Callers choose the names, so at most this many tools get counters of their own.
  static constexpr size_t kMaxCounted = 64;
  // A caller without the writer role adds counters for a new tool only while fewer than this many
  // tools have them, so that it cannot crowd out the writers' tools.
  static constexpr size_t kMaxCountedForReaders = kMaxCounted / 2;
  // The rest are counted together under this name, which no tool can have.
  static constexpr std::string_view kOtherTools = "(other)";

  // Returns the tool's counters. A new tool gets its own if fewer than `max_counted` tools have
  // them, and otherwise shares those of kOtherTools. The counters last as long as this object.
  ToolCounters& counters_of(std::string_view name, size_t max_counted = kMaxCounted);
  // The counters of each tool that has been counted, by name.
  std::map<std::string, ToolCounters*> counters();
  LeaseHolders& holders() { return holders_; }

 private:
  Mutex mutex_;
  std::map<std::string, ToolCounters, std::less<>> counters_ KILN_GUARDED_BY(mutex_);
  LeaseHolders holders_;
};

// The tool that one request names.
class CallerTool : public Tool {
 public:
  // `tools` must outlive this. Throws a ServiceError for a name that is not well formed.
  CallerTool(CallerTools& tools, std::string name);

  std::string_view name() const override { return name_; }
  std::vector<v1::Toolchain> builds() override { return {}; }
  v1::Toolchain adopt(const fs::path& /*path*/) override {
    throw std::runtime_error(name_ + " runs in its callers, so the daemon cannot load it");
  }
  // A name is remembered only once there is something to count. A caller that may not store
  // entries therefore cannot crowd out the real tools by asking for others.
  ToolCounters& counters() override { return tools_.counters_of(name_); }

  LeaseHolders& holders() { return tools_.holders(); }

 private:
  CallerTools& tools_;
  const std::string name_;
};

}  // namespace kiln
