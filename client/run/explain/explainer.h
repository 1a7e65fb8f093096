// `kiln run --explain`: hears of a program's refusals, and says at its end those that matter.
#pragma once

#include "client/relay/interceptor.h"

namespace kiln::explaining {

class Explainer : public cli::Interceptor {
 public:
  // `scratch` is a private folder that outlives this. Prints a line if the driver cannot be
  // watched.
  Explainer(cli::Session& session, fs::path scratch);

  // For the program's environment.
  const std::map<std::string, std::string>& variables() const { return variables_; }

  void serve(cli::Call& call, const protocol::Message& request, int socket) override;
  // Prints and logs each refusal once. Refusals that the program went on from are left out, unless
  // the program has failed.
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
