#include "client/run/survivors.h"

#include <fcntl.h>

#include <set>
#include <thread>

#include "client/guest/protocol.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// A child that cleans up after its program's end may sleep for this long between two steps.
constexpr std::chrono::seconds kLongestPause{1};
// A process that goes on may be busy all the time.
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

// A process that has left the session does not share the program's signals.
bool is_in_session(const fs::path& process) {
  return ::getsid(std::stoi(process.filename())) == ::getsid(0);
}

bool may_be_ending(const fs::path& process, bool may_clean_up) {
  const std::string status = read_process_file(process / "status");
  const std::string_view state = status_field(status, "State:");
  // A process has no memory from early in its exit.
  if (status_field(status, "VmSize:").empty()) return true;
  if (has_signal_to_take(status) && !state.starts_with('T')) return true;
  return may_clean_up && (state.starts_with('R') || state.starts_with('D'));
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
  using std::chrono::steady_clock;
  const steady_clock::time_point start = steady_clock::now();
  for (steady_clock::time_point active_at = start; are_any();) {
    const steady_clock::time_point now = steady_clock::now();
    bool should_wait = false;
    for (const fs::path& process : found_) {
      const bool may_clean_up = has_program_failed && is_in_session(process);
      if (may_be_ending(process, may_clean_up)) active_at = now;
      should_wait |= active_at == now || (may_clean_up && now - active_at < kLongestPause);
    }
    if (!should_wait || now - start > kLongestWait) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return false;
}

}  // namespace kiln::cli
