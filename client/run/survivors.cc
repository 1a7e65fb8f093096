#include "client/run/survivors.h"

#include <fcntl.h>

#include <set>
#include <thread>

#include "client/guest/protocol.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// A child may need this long to clean up after the signal that has ended its program.
constexpr std::chrono::seconds kCleanUpTime{1};
// On a loaded machine it may get little of the CPU, but a process that goes on may be as busy.
constexpr std::chrono::seconds kLongestWait{5};

// Empty if the process has ended, or does not let this user read the file.
std::string read_process_file(const fs::path& path) try {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), path) : "";
} catch (const std::system_error&) {
  return "";
}

// A process shows neither arguments nor variables for a moment while it starts another program, as
// one that has just been put in the background does.
std::string environment_of(const fs::path& process) {
  std::error_code has_no_program;
  for (int tries = 0; tries < 1000; ++tries) {
    if (std::string variables = read_process_file(process / "environ"); !variables.empty())
      return variables;
    if (fs::read_symlink(process / "exe", has_no_program).empty()) return "";
    if (!read_process_file(process / "cmdline").empty()) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return read_process_file(process / "environ");
}

// The value on one line of /proc/PID/status.
std::string_view status_field(std::string_view status, std::string_view name) {
  for (std::string_view line : split(status, '\n')) {
    if (consume(line, name)) return trim(line);
  }
  return "";
}

bool has_signal_to_take(std::string_view status) {
  const auto mask = [&](std::string_view name) {
    return parse_unsigned(status_field(status, name), 16).value_or(0);
  };
  return ((mask("SigPnd:") | mask("ShdPnd:")) & ~mask("SigBlk:")) != 0;
}

bool may_be_ending(const fs::path& process, bool has_program_failed, bool is_clean_up_over) {
  const std::string status = read_process_file(process / "status");
  const std::string_view state = status_field(status, "State:");
  // A process has no memory from early in its exit.
  if (status_field(status, "VmSize:").empty()) return true;
  if (has_signal_to_take(status) && !state.starts_with('T')) return true;
  // A process that has left the session does not share the program's signals.
  if (!has_program_failed || ::getsid(std::stoi(process.filename())) != ::getsid(0)) return false;
  return !is_clean_up_over || state.starts_with('R') || state.starts_with('D');
}

}  // namespace

Survivors::Survivors(const fs::path& socket)
    : setting_(fmt::format("{}={}", protocol::kRelayVariable, socket.native()) + '\0') {}

bool Survivors::are_any() {
  std::erase_if(found_, [](const fs::path& process) {
    return read_process_file(process / "cmdline").empty();
  });
  // A process may fork and end while the list is read, as a daemon does, so new ones are read too.
  std::set<std::string> seen;
  for (size_t round = 0, before = 1; found_.empty() && round < 4 && seen.size() != before;
       ++round) {
    before = seen.size();
    std::error_code unlisted;
    for (fs::directory_iterator entry("/proc", unlisted), end; entry != end;
         entry.increment(unlisted)) {
      const std::string name = entry->path().filename();
      if (is_digit(name[0]) && seen.insert(name).second &&
          contains(environment_of(entry->path()), setting_))
        found_.push_back(entry->path());
    }
  }
  return !found_.empty();
}

bool Survivors::will_any_go_on(bool has_program_failed) {
  const auto start = std::chrono::steady_clock::now();
  // One process may end and wake another between the looks at the two, so one round is not enough.
  for (int quiet_rounds = 0; are_any();) {
    const auto waited = std::chrono::steady_clock::now() - start;
    const bool is_quiet = std::ranges::none_of(found_, [&](const fs::path& process) {
      return may_be_ending(process, has_program_failed, waited > kCleanUpTime);
    });
    quiet_rounds = is_quiet ? quiet_rounds + 1 : 0;
    if (quiet_rounds == 2 || waited > kLongestWait) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

}  // namespace kiln::cli
