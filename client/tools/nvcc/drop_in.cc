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

#include "client/guest/drop_in/descriptors.h"
#include "client/guest/drop_in/relay_client.h"
#include "client/tools/nvcc/output_file.h"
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

std::vector<char*> list_of(std::vector<std::string>& strings) {
  std::vector<char*> all;
  all.reserve(strings.size() + 1);
  for (std::string& each : strings) all.push_back(each.data());
  all.push_back(nullptr);
  return all;
}

struct Ending {
  int status;
  std::string out;
  std::string errors;
};

[[noreturn]] void finish_as(const Ending& ending) {
  const int status = ending.status;
  write_fully(STDOUT_FILENO, ending.out);
  write_fully(STDERR_FILENO, ending.errors);
  if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
  ::_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Returns the path that could not be written, or "".
std::string write_files(wire::Reader& order) {
  for (uint64_t left = order.number(); left > 0; --left) {
    std::string path = order.text();
    const std::string bytes = order.text();
    if (!write_output(path, bytes, order.number() != 0)) return path;
  }
  return "";
}

// Returns the wait status, or nothing if no process can be had.
std::optional<int> run_nvcc(char** arguments, char** environment, int out, int errors) {
  // While it is ignored, a child's status is lost.
  const sighandler_t inherited = ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child == 0) {
    ::signal(SIGCHLD, inherited);
    // Whoever kills this process means to end the compile.
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(out, STDOUT_FILENO);
    ::dup2(errors, STDERR_FILENO);
    ::execve(started_by(), arguments, environment);
    std::perror(started_by());
    ::_exit(127);
  }
  int status = 0;
  const bool ran = child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child;
  ::signal(SIGCHLD, inherited);
  return ran ? std::optional(status) : std::nullopt;
}

// Returns the answer to kRunTraced. Throws wire::Broken if nvcc could not be started.
wire::Writer run_traced(wire::Reader& order, const char* name) {
  std::vector<std::string> arguments = order.texts();
  arguments.insert(arguments.begin(), name);
  std::vector<std::string> variables = order.texts();
  const Fd out(::memfd_create("stdout", MFD_CLOEXEC));
  const Fd errors(::memfd_create("stderr", MFD_CLOEXEC));
  const std::optional<int> status =
      out && errors
          ? run_nvcc(list_of(arguments).data(), list_of(variables).data(), out.get(), errors.get())
          : std::nullopt;
  if (!status) throw wire::Broken("no process for nvcc");
  wire::Writer report;
  report.number(*status).text(contents_of(out.get()).value_or(""));
  report.text(contents_of(errors.get()).value_or(""));
  return report;
}

void remove_folder(const std::string& folder) {
  const auto remove = [](const char* path, const struct stat*, int, FTW*) {
    return std::remove(path);
  };
  ::nftw(folder.c_str(), remove, 8, FTW_DEPTH | FTW_PHYS);
}

// Returns if nvcc must run as it is. That is also how it reports a file that cannot be written.
void follow_orders(int relay, const char* name) {
  std::string scratch;
  std::optional<Ending> delivered;
  try {
    while (true) {
      wire::Reader order = wire::Reader::expect(relay);
      const uint64_t kind = order.number();
      if (kind == nvcc::kFinish) break;
      if (kind == nvcc::kRunTraced) {
        scratch = order.text();
        run_traced(order, name).send(relay);
        continue;
      }
      Ending ending{static_cast<int>(order.number()), order.text(), order.text()};
      const std::string unwritten = write_files(order);
      if (unwritten.empty()) delivered = std::move(ending);
      wire::Writer().text(unwritten).send(relay);
    }
  } catch (const wire::Broken&) {
    if (!scratch.empty()) remove_folder(scratch);
    if (!delivered) throw;
  }
  if (delivered) finish_as(*delivered);
}

[[gnu::constructor]] void take_over_nvcc(int /*count*/, char** arguments) {
  if (!is_hooked(nvcc::kTool) || std::getenv(nvcc::kTraceVariable) != nullptr || !is_nvcc()) return;
  with_relay("nvcc", [&](int relay) {
    wire::Writer request;
    request.text(nvcc::kTool).text(nvcc::file_system_view()).text(started_by());
    request.text(working_directory()).texts(strings_of(arguments)).texts(strings_of(environ));
    request.send(relay);
    follow_orders(relay, arguments[0]);
  });
}

}  // namespace
}  // namespace kiln::dropin
