// Writes the findings of `kiln run --as` to the event log, without duplicates. Thread-safe.
#pragma once

#include "client/relay/session.h"

namespace kiln::emulating {

// What a finding is about. Either part may be empty.
struct Subject {
  // The kernel's symbol, which is not demangled.
  std::string kernel;
  std::string library;
};

class Findings {
 public:
  explicit Findings(cli::Session& session) : session_(session) {}

  // Logs a call that the named GPU would refuse. `event` says what the program saw, and `is_launch`
  // whether a launch was lost.
  void refused(const Subject& subject, const std::string& event, const v1::Error& error,
               bool is_launch);
  // Counts a kernel whose launch was checked against the named GPU's limits.
  void judged(const std::string& image, const std::string& kernel);
  // Logs that a kernel is near a limit. Logs nothing if `used` is below 95% of `limit`.
  void used(const Subject& subject, const std::string& resource, uint64_t used, uint64_t limit);
  // Logs something that Kiln could not check. With `prevents_pass`, the run can no longer pass.
  void not_judged(const Subject& subject, const std::string& reason, bool prevents_pass = true);
  // Logs code that the named GPU would run, but that the real GPU cannot.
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
