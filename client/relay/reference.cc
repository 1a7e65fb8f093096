#include "client/relay/reference.h"

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/ipc/process.h"

namespace kiln::cli {

wire::Reader run_reference(const char* tool, const protocol::Message& job) {
  auto [ours, theirs] = wire::socket_pair();
  // As for a program that was served, none of the library's own variables is set.
  const pid_t pid =
      spawn({{helper_file("kiln-helper"), tool},
             {"LD_LIBRARY_PATH=" + environment("LD_LIBRARY_PATH"), "CUDA_CACHE_DISABLE=1"},
             {{theirs.get(), STDIN_FILENO}}});
  theirs.close();
  try {
    wire::Reader reply(job.ask(ours.get()).text("output"));
    wait_for(pid);
    return reply;
  } catch (const wire::Broken&) {
    ours.close();
    throw std::runtime_error("the real library's compile ended with " +
                             describe_exit(wait_for(pid)));
  }
}

std::vector<std::string> unequal(std::initializer_list<std::pair<const char*, bool>> parts) {
  std::vector<std::string> names;
  for (const auto& [name, is_equal] : parts) {
    if (!is_equal) names.emplace_back(name);
  }
  return names;
}

std::string without_timings(std::string log) {
  for (const std::string_view label : {": Compile time = ", " time until ", " time to finish"}) {
    for (size_t at = 0; (at = log.find(label, at)) != std::string::npos;) {
      at += label.size();
      log.erase(at, log.find('\n', at) - at);
    }
  }
  return log;
}

}  // namespace kiln::cli
