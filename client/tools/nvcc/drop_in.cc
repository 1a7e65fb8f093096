// Takes over a process that is nvcc before its main runs, however the program found it.
#include <fcntl.h>
#include <ftw.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <cstdio>

#include "client/drop_in/descriptors.h"
#include "client/drop_in/relay_client.h"
#include "client/tools/nvcc/protocol.h"
#include "client/tools/nvcc/trace_record.h"
#include "common/base/path_text.h"

namespace kiln::dropin {
namespace {

bool is_nvcc() {
  char path[PATH_MAX] = {};
  return ::readlink("/proc/self/exe", path, sizeof path - 1) > 0 && base_name(path) == nvcc::kTool;
}

// Through a link, nvcc looks for its tools beside the link.
const char* started_by() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
}

std::vector<std::string> strings_of(char** list) {
  std::vector<std::string> all;
  for (; *list != nullptr; ++list) all.emplace_back(*list);
  return all;
}

[[noreturn]] void finish_as(int status, const std::string& out, const std::string& errors) {
  write_fully(STDOUT_FILENO, out);
  write_fully(STDERR_FILENO, errors);
  if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
  ::_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Returns if a file cannot be written. nvcc then says so in its own words.
void deliver_hit(wire::Reader& reply) {
  const std::string out = reply.text();
  const std::string errors = reply.text();
  for (uint64_t left = reply.number(); left > 0; --left) {
    const Fd file(::open(reply.text().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file || !write_fully(file.get(), reply.text())) return;
  }
  finish_as(0, out, errors);
}

// Returns the wait status, or nothing if no process can be had.
std::optional<int> run_nvcc(char** arguments, std::vector<std::string> variables, int out,
                            int errors) {
  std::vector<char*> environment;
  environment.reserve(variables.size() + 1);
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);
  // While it is ignored, a child's status is lost.
  const sighandler_t inherited = ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child == 0) {
    ::signal(SIGCHLD, inherited);
    // Whoever kills this process means to end the compile.
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(out, STDOUT_FILENO);
    ::dup2(errors, STDERR_FILENO);
    ::execve(started_by(), arguments, environment.data());
    std::perror(started_by());
    ::_exit(127);
  }
  int status = 0;
  const bool ran = child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child;
  ::signal(SIGCHLD, inherited);
  return ran ? std::optional(status) : std::nullopt;
}

// Returns if nvcc could not be started.
void run_traced(wire::Reader& reply, char** arguments, int relay) {
  const std::string scratch = reply.text();
  const Fd out(::memfd_create("stdout", MFD_CLOEXEC));
  const Fd errors(::memfd_create("stderr", MFD_CLOEXEC));
  if (!out || !errors) return;
  const std::optional<int> status = run_nvcc(arguments, reply.texts(), out.get(), errors.get());
  if (!status) return;
  const std::string printed = contents_of(out.get()).value_or("");
  const std::string warned = contents_of(errors.get()).value_or("");
  try {
    wire::Writer().number(*status).text(printed).text(warned).send(relay);
    wire::Reader::expect(relay);
  } catch (const wire::Broken&) {
    const auto remove = [](const char* path, const struct stat*, int, FTW*) {
      return std::remove(path);
    };
    ::nftw(scratch.c_str(), remove, 8, FTW_DEPTH | FTW_PHYS);
  }
  finish_as(*status, printed, warned);
}

[[gnu::constructor]] void take_over_nvcc(int /*count*/, char** arguments) {
  if (!is_hooked(nvcc::kTool) || std::getenv(nvcc::kTraceVariable) != nullptr || !is_nvcc()) return;
  with_relay("nvcc", [&](int relay) {
    wire::Writer request;
    request.text(nvcc::kTool).text(nvcc::file_system_view()).text(started_by());
    request.text(working_directory()).texts(strings_of(arguments)).texts(strings_of(environ));
    request.send(relay);
    wire::Reader reply = wire::Reader::expect(relay);
    const uint64_t kind = reply.number();
    if (kind == nvcc::kHit) deliver_hit(reply);
    if (kind == nvcc::kRunTraced) run_traced(reply, arguments, relay);
  });
}

}  // namespace
}  // namespace kiln::dropin
