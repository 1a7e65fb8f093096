#include "client/relay/process_watch.h"

#include <sys/socket.h>

#include <map>

#include "common/base/files.h"
#include "common/base/mutex.h"
#include "common/base/text.h"
#include "common/config/host_name.h"

namespace kiln::cli {
namespace {

// Threads that only poll, as a framework's watchdogs do, use less than this share of a core.
constexpr double kMinBusyShare = 0.02;

struct ProcessStatus {
  pid_t pid = 0;
  pid_t parent = 0;
  bool is_stopped = false;
  // This includes the time of the children that the process has waited for.
  Seconds cpu_time{0};
};

// Returns nullopt if the process has gone, or cannot be seen.
std::optional<ProcessStatus> read_process_status(pid_t pid) {
  // As proc(5) numbers the fields.
  constexpr size_t kState = 3;
  constexpr size_t kParent = 4;
  constexpr size_t kFirstTime = 14;
  constexpr size_t kLastTime = 17;
  std::string text;
  try {
    text = read_file(fmt::format("/proc/{}/stat", pid));
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  // The program's name comes before the state, and may hold any character.
  const std::vector<std::string_view> fields =
      split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  if (fields.size() <= kLastTime - kState) return std::nullopt;
  const auto number = [&](size_t field) {
    return parse_unsigned(fields[field - kState]).value_or(0);
  };
  uint64_t ticks = 0;
  for (size_t field = kFirstTime; field <= kLastTime; ++field) ticks += number(field);
  return ProcessStatus{
      pid, static_cast<pid_t>(number(kParent)), fields[0] == "T" || fields[0] == "t",
      Seconds(static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK)))};
}

// Every process of the machine, by its parent. A parallel build has many watches, which share one
// reading. Thread-safe.
class ProcessTable {
 public:
  std::vector<ProcessStatus> descendants_of(pid_t pid) {
    constexpr Seconds kMaxAge{0.5};
    const MutexLock lock(mutex_);
    if (Clock::now() - read_at_ > kMaxAge) read_all_processes();
    std::vector<ProcessStatus> found;
    // The table is not read at one instant, so a reused id could make a cycle.
    for (size_t next = 0; found.size() <= by_parent_.size(); pid = found[next++].pid) {
      const auto [first, last] = by_parent_.equal_range(pid);
      for (auto child = first; child != last; ++child) found.push_back(child->second);
      if (next == found.size()) break;
    }
    return found;
  }

 private:
  void read_all_processes() KILN_REQUIRES(mutex_) {
    by_parent_.clear();
    std::error_code unlisted;
    for (fs::directory_iterator entry("/proc", unlisted), end; entry != end;
         entry.increment(unlisted)) {
      const std::optional<uint64_t> pid = parse_unsigned(entry->path().filename().native());
      if (!pid) continue;
      if (const auto status = read_process_status(static_cast<pid_t>(*pid)))
        by_parent_.emplace(status->parent, *status);
    }
    read_at_ = Clock::now();
  }

  Mutex mutex_;
  std::multimap<pid_t, ProcessStatus> by_parent_ KILN_GUARDED_BY(mutex_);
  Clock::time_point read_at_ KILN_GUARDED_BY(mutex_);
};

}  // namespace

std::string program_of(pid_t pid) {
  std::error_code unseen;
  return fs::read_symlink(fmt::format("/proc/{}/exe", pid), unseen).filename();
}

pid_t ProcessWatch::peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

std::string ProcessWatch::description() const {
  return fmt::format("pid {} on {}", pid_ > 0 ? pid_ : ::getpid(), host_name());
}

bool ProcessWatch::is_stopped() const {
  const std::optional<ProcessStatus> status = read_process_status(pid_);
  return status && status->is_stopped;
}

bool ProcessWatch::is_making_progress() {
  static ProcessTable table;
  const std::optional<ProcessStatus> own = read_process_status(pid_);
  if (!own) return true;
  // Its descendants may go on, but only the process itself can hand over the entry.
  if (own->is_stopped) return false;
  Seconds cpu_time = own->cpu_time;
  bool has_stopped_descendant = false;
  for (const ProcessStatus& descendant : table.descendants_of(pid_)) {
    cpu_time += descendant.cpu_time;
    has_stopped_descendant = has_stopped_descendant || descendant.is_stopped;
  }
  const bool has_run = std::exchange(last_cpu_time_, cpu_time) != cpu_time;
  // The sum falls when a descendant leaves the tree.
  cpu_time_when_busy_ = std::min(cpu_time_when_busy_, cpu_time);
  if (!busy_at_ || cpu_time - cpu_time_when_busy_ >= max_idle_time_ * kMinBusyShare) {
    busy_at_ = Clock::now();
    cpu_time_when_busy_ = cpu_time;
  }
  return Clock::now() - *busy_at_ <= max_idle_time_ && (has_run || !has_stopped_descendant);
}

}  // namespace kiln::cli
