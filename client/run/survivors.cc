#include "client/run/survivors.h"

#include <fcntl.h>

#include <set>
#include <thread>

#include "client/guest/protocol.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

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

}  // namespace kiln::cli
