// Logs what `kiln run --as` finds, each thing once. Thread-safe.
#pragma once

#include "client/relay/session.h"

namespace kiln::emulating {

// What a finding is about. Either part may be empty.
struct Subject {
  // A symbol.
  std::string kernel;
  std::string library;
};

class Findings {
 public:
  explicit Findings(cli::Session& session) : session_(session) {}

  void refused(const Subject& subject, const std::string& event, const v1::Error& error,
               bool is_launch);
  void judged(const std::string& image, const std::string& kernel);
  // Logs nothing unless `used` is within 5% of `limit`.
  void used(const Subject& subject, const std::string& resource, uint64_t used, uint64_t limit);
  void not_judged(const Subject& subject, const std::string& reason, bool prevents_pass = true);
  // For code that the named GPU would run.
  void cannot_run(const Subject& subject, const std::string& why) {
    not_judged(subject, "the real GPU cannot run it: " + why);
  }

 private:
  void log_once(const reports::AsGpu& part);

  cli::Session& session_;
  Mutex mutex_;
  std::set<std::string> logged_ KILN_GUARDED_BY(mutex_);
  std::set<std::string> judged_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::emulating
