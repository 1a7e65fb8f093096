#include "common/ipc/process.h"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/ipc/wire.h"

namespace kiln {
namespace {

std::vector<char*> null_terminated(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t spawn(const Command& command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [here, there] : command.descriptors) {
    posix_spawn_file_actions_adddup2(&actions, here, there);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t pid = -1;
  const int error = ::posix_spawnp(&pid, command.arguments.at(0).c_str(), &actions, &attributes,
                                   null_terminated(command.arguments).data(),
                                   null_terminated(command.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw_errno("cannot run " + command.arguments[0]);
  return pid;
}

std::pair<int, std::string> run_and_capture(Command command, int descriptor) {
  auto [ours, theirs] = wire::socket_pair();
  command.descriptors.emplace_back(theirs.get(), descriptor);
  const pid_t pid = spawn(command);
  theirs.close();
  std::string output = read_all(ours.get(), command.arguments[0]);
  return {wait_for(pid), std::move(output)};
}

int wait_for(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0));
  return status;
}

std::string describe_exit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt::format("exit status {}", WEXITSTATUS(wait_status));
  return fmt::format("signal {} ({})", WTERMSIG(wait_status), ::strsignal(WTERMSIG(wait_status)));
}

std::vector<std::string> environment_without(const std::vector<std::string>& prefixes) {
  std::vector<std::string> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto matches = [&](const std::string& prefix) { return variable.starts_with(prefix); };
    if (std::none_of(prefixes.begin(), prefixes.end(), matches)) kept.emplace_back(variable);
  }
  return kept;
}

}  // namespace kiln
