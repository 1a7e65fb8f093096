#include "client/traced/drop_in.h"

#include <ftw.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <climits>
#include <csignal>
#include <cstdio>

#include "client/guest/connection.h"
#include "client/guest/descriptors.h"
#include "client/traced/tracer.h"
#include "common/base/path_text.h"

namespace kiln::traced {
namespace {

using guest::Message;

// Through a link, a tool may look for its helpers beside the link.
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

[[noreturn]] void finish_as(const Message& delivery) {
  const auto status = static_cast<int>(delivery.number("status"));
  guest::write_fully(STDOUT_FILENO, delivery.text("stdout"));
  guest::write_fully(STDERR_FILENO, delivery.text("stderr"));
  if (WIFSIGNALED(status)) ::raise(WTERMSIG(status));
  ::_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

// Returns the path that could not be written, or "".
std::string write_files(const Message& delivery) {
  const std::vector<std::string> paths = delivery.texts("path");
  const std::vector<std::string> contents = delivery.texts("content");
  const std::vector<std::string> are_objects = delivery.texts("is_object");
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!write_output(paths[i], contents.at(i), are_objects.at(i) == "1")) return paths[i];
  }
  return "";
}

// Returns the answer to a `run` order. Throws wire::Broken if no process can be had.
Message run_traced(const Message& order, const char* name) {
  std::vector<std::string> arguments = order.texts("argument");
  arguments.insert(arguments.begin(), name);
  std::vector<std::string> variables = order.texts("variable");
  const Fd out(::memfd_create("stdout", MFD_CLOEXEC));
  const Fd errors(::memfd_create("stderr", MFD_CLOEXEC));
  // While SIGCHLD is ignored, a child's status is lost.
  const sighandler_t inherited = ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = out && errors ? ::fork() : -1;
  if (child == 0) {
    ::signal(SIGCHLD, inherited);
    // Whoever kills the parent means to end the compile.
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(out.get(), STDOUT_FILENO);
    ::dup2(errors.get(), STDERR_FILENO);
    ::execve(started_by(), list_of(arguments).data(), list_of(variables).data());
    std::perror(started_by());
    ::_exit(127);
  }
  int status = 0;
  const bool ran = child > 0 && TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) == child;
  ::signal(SIGCHLD, inherited);
  if (!ran) throw wire::Broken("no process for the compile");
  Message report;
  report.add("status", status).add("stdout", guest::contents_of(out.get()).value_or(""));
  return report.add("stderr", guest::contents_of(errors.get()).value_or(""));
}

void remove_folder(const std::string& folder) {
  const auto remove = [](const char* path, const struct stat*, int, FTW*) {
    return std::remove(path);
  };
  ::nftw(folder.c_str(), remove, 8, FTW_DEPTH | FTW_PHYS);
}

// Returns if the tool must run as it is. The tool then also reports a file that cannot be written.
void follow_orders(int relay, Message message, const char* name) {
  std::string scratch;
  std::optional<Message> delivered;
  try {
    while (true) {
      Message order = message.ask(relay);
      if (order.text("order") == "finish") break;
      if (order.text("order") == "run") {
        scratch = order.text("scratch");
        message = run_traced(order, name);
      } else {
        message = Message().add("unwritten", write_files(order));
        if (message.text("unwritten").empty()) delivered = std::move(order);
      }
    }
  } catch (const wire::Broken&) {
    if (!scratch.empty()) remove_folder(scratch);
    if (!delivered) throw;
  }
  if (delivered) finish_as(*delivered);
}

}  // namespace

void take_over(const char* tool, bool (*is_program)(std::string_view), char** arguments) {
  if (!guest::is_served(tool) || std::getenv(kTraceVariable) != nullptr) return;
  char path[PATH_MAX] = {};
  if (::readlink("/proc/self/exe", path, sizeof path - 1) <= 0 || !is_program(base_name(path)))
    return;
  Message call = guest::request("call", tool);
  call.add("view", file_system_view()).add("program", started_by());
  call.add("driver", std::string(base_name(path)))
      .add("working_directory", guest::working_directory());
  call.add_each("argument", strings_of(arguments + 1)).add_each("variable", strings_of(environ));
  // The connection stays open while the tool runs as it is, so that the relay can time a fall-back.
  guest::with_relay(tool, [&](int relay) { follow_orders(relay, call, arguments[0]); }).release();
}

}  // namespace kiln::traced
