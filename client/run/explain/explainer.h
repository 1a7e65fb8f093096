// The relay's side of `kiln run --explain`. It collects the calls that the driver or Triton
// refused, and explains the relevant refusals when the program ends.
#pragma once

#include "client/relay/interceptor.h"

namespace kiln::explaining {

class Explainer : public cli::Interceptor {
 public:
  // `scratch` is a private folder, which must outlive the Explainer. Prints a warning if the driver
  // cannot be watched.
  Explainer(cli::Session& session, fs::path scratch);

  // Returns the variables to add to the program's environment.
  const std::map<std::string, std::string>& variables() const { return variables_; }

  void serve(cli::Call& call, const protocol::Message& request, int socket) override;
  // Prints and logs each distinct refusal once. Refusals that the program recovered from are left
  // out, unless the program has failed.
  void finish(bool has_program_failed) override;

 private:
  struct Refused {
    pid_t process;
    std::string heading;
    v1::Error error;
    // The process has since made a launch, or has caught the exception.
    bool has_recovered;
  };

  cli::Session& session_;
  const fs::path scratch_;
  std::map<std::string, std::string> variables_;
  Mutex mutex_;
  // The oldest comes first.
  std::vector<Refused> refusals_ KILN_GUARDED_BY(mutex_);
};

}  // namespace kiln::explaining
