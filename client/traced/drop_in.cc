#include "client/traced/drop_in.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <chrono>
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

// Returns the path that this process was started by, with its links unresolved. A tool that is
// started through a link may look for its helpers beside the link.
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

// Returns the path that opening `path` would write to, even if no file is there yet.
std::string behind_links(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks; ++links) {
    char target[PATH_MAX] = {};
    if (::readlink(path.c_str(), target, sizeof target - 1) <= 0) break;
    path = target[0] == '/' ? target : before_base_name(path) + target;
  }
  return path;
}

// NFS reports a failed write at close.
bool write_and_close(Fd file, std::string_view bytes) {
  return guest::write_fully(file.get(), bytes) && ::close(file.release()) == 0;
}

// Returns whether the bytes could be written, or nothing if the file cannot be replaced in this
// way. The new file takes the owner and the mode of `old`, if that is not null.
std::optional<bool> replace_by_renaming(const std::string& path, std::string_view bytes,
                                        const struct stat* old) {
  const std::string partial =
      before_base_name(path) + ".kiln-partial-" + std::to_string(::getpid()) + "-" +
      std::to_string(std::chrono::steady_clock::now().time_since_epoch().count());
  Fd file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return std::nullopt;
  const bool is_like_old =
      old == nullptr || (::fchown(file.get(), old->st_uid, old->st_gid) == 0 &&
                         ::fchmod(file.get(), old->st_mode & ACCESSPERMS) == 0);
  const bool is_written = write_and_close(std::move(file), bytes);
  if (is_like_old && is_written && ::rename(partial.c_str(), path.c_str()) == 0) return true;
  ::unlink(partial.c_str());
  return is_written ? std::nullopt : std::optional(false);
}

// Leaves links and modes as the real tools would. The assembler removes an old object and makes a
// new file, and the other tools write into the file that is there. Where renaming has the same
// result, the file appears whole. Returns false if the file could not be written.
bool write_output(const std::string& path, std::string_view bytes, std::string_view writer) {
  struct stat old {};
  const int error = ::stat(path.c_str(), &old) == 0 ? 0 : errno;
  if (writer == "clang" && error == 0 && ::access(path.c_str(), W_OK) != 0) return false;
  // The assembler leaves an empty file in place, whereas clang always renames a new file.
  const bool removes_old =
      writer == "clang" || (writer == "binutils" && error == 0 && old.st_size > 0);
  const std::string target = removes_old ? path : behind_links(path);
  std::optional<bool> is_replaced;
  if (removes_old || error == ENOENT) {
    is_replaced = replace_by_renaming(target, bytes, nullptr);
  } else if (error == 0 && old.st_nlink == 1 && ::access(target.c_str(), W_OK) == 0 &&
             ::getxattr(target.c_str(), "system.posix_acl_access", nullptr, 0) < 0) {
    is_replaced = replace_by_renaming(target, bytes, &old);
  }
  if (is_replaced.has_value()) return *is_replaced;
  if (removes_old) ::unlink(path.c_str());
  Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return false;
  if (write_and_close(std::move(file), bytes)) return true;
  [[maybe_unused]] const int ignored = ::truncate(path.c_str(), 0);
  return false;
}

// Sets the execute bits that the umask allows, as the linker does.
bool make_executable(const std::string& path) {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 &&
         ::chmod(path.c_str(), (status.st_mode | (0111 & ~mask)) & ACCESSPERMS) == 0;
}

// Returns the path that could not be written, or "".
std::string write_files(const Message& delivery) {
  const std::vector<std::string> paths = delivery.texts("path");
  const std::vector<std::string> contents = delivery.texts("content");
  const std::vector<std::string> writers = delivery.texts("writer");
  const std::vector<std::string> are_executable = delivery.texts("is_executable");
  // A signal takes effect after the files are whole.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::sigprocmask(SIG_BLOCK, &all, &before);
  size_t i = 0;
  while (i < paths.size() && write_output(paths[i], contents.at(i), writers.at(i)) &&
         (are_executable.at(i) == "0" || make_executable(paths[i])))
    ++i;
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return i < paths.size() ? paths[i] : "";
}

// Runs the tool as a `run` order says, and returns the answer to the order. Throws wire::Broken if
// no child process can be started.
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

// Carries out the relay's orders. Returns only if the tool must run as it would without Kiln. If an
// output could not be written, the tool then reports that error itself.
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

void try_with_argument(char** arguments, const std::string& argument) try {
  Message order;
  order.add_each("argument", strings_of(arguments + 1)).add("argument", argument);
  const Message result = run_traced(order.add_each("variable", strings_of(environ)), arguments[0]);
  if (result.number("status") == 0) finish_as(result);
} catch (const wire::Broken&) {
  return;
}

void take_over(const char* tool, bool (*is_program)(std::string_view), char** arguments) {
  char path[PATH_MAX] = {};
  if (std::getenv(kTraceVariable) != nullptr || std::getenv(kUntracedVariable) != nullptr ||
      ::readlink("/proc/self/exe", path, sizeof path - 1) <= 0 || !is_program(path))
    return;
  Message call = guest::request("call", tool);
  call.add("view", file_system_view()).add("called_as", arguments[0]).add("program", started_by());
  call.add("driver", std::string(base_name(path)))
      .add("working_directory", guest::working_directory());
  call.add_each("argument", strings_of(arguments + 1)).add_each("variable", strings_of(environ));
  ::setenv(kUntracedVariable, "1", 1);
  if (!guest::is_served(tool)) return;
  // The connection stays open while the tool runs as it is, so that the relay can time a fall-back.
  guest::with_relay(tool, [&](int relay) { follow_orders(relay, call, arguments[0]); }).release();
}

}  // namespace kiln::traced
