#include "common/config/per_user_settings.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <map>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/per_user.h"
#include "common/config/resources.h"
#include "common/files/file_systems.h"
#include "common/ipc/process.h"

namespace kiln {
namespace {

using Variables = std::map<std::string, std::string>;

// How the variables of a per-user daemon's flags begin, after "KILN_". A test compares this list
// with `kilnd --help`. Other KILN_ variables are for clients or for shared daemons.
constexpr std::string_view kSettingPrefixes[] = {
    "CACHE",   "COMPILE_", "DRAIN_",   "FILE_",     "HEADER_", "IDLE_", "LOG_",
    "MAX_",    "MEMORY_",  "NVFATBIN", "NVJITLINK", "NVRTC",   "PCH_",  "READ_ONLY_",
    "REMOTE_", "TOTAL_",   "TRIAL_",   "TRUST_",    "WORKER"};

constexpr std::string_view kPathLists[] = {"KILN_NVFATBIN", "KILN_NVJITLINK", "KILN_NVRTC",
                                           "KILN_READ_ONLY_CACHE"};

bool is_daemon_setting(std::string_view name) {
  return consume(name, "KILN_") &&
         std::ranges::any_of(kSettingPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Whether the variable decides where a shared tier is, or as whom it is used.
bool affects_tier(const std::string& name, std::string_view tier_url) {
  if (tier_url.empty() || tier_url.starts_with("file://")) return false;
  if (name == "SSL_CERT_FILE" || lower(name).ends_with("_proxy")) return true;
  return tier_url.starts_with("s3://") && (name.starts_with("AWS_") || name == "HOME");
}

// The paths that a variable names, made absolute. There are none if its value is not a path.
std::vector<std::string> paths_in(const std::string& name, const std::string& value) {
  std::vector<std::string> paths;
  if (has(kPathLists, name)) {
    for (const std::string_view path : split(value, ',')) paths.push_back(fs::absolute(path));
  } else if (name == "KILN_CACHE" || name.ends_with("_FILE") || name.ends_with("_CA") ||
             name.ends_with("_BUNDLE")) {
    // AWS's variables may start at the home folder.
    const bool in_home = name.starts_with("AWS_") && value.starts_with("~/");
    if (!in_home) paths.push_back(fs::absolute(value));
  }
  return paths;
}

// An empty variable counts as one that is not set, as it does for the daemon.
Variables daemon_variables() {
  const std::string tier_url = environment("KILN_REMOTE_CACHE");
  Variables variables;
  for (const std::string& entry : environment_without({})) {
    const std::string name = entry.substr(0, entry.find('='));
    const std::string value = environment(name.c_str());
    // The time zone decides __DATE__ and __TIME__.
    if (!value.empty() && (is_daemon_setting(name) || affects_tier(name, tier_url) || name == "TZ"))
      variables[name] = value;
  }
  return variables;
}

// Returns the same text for two spellings of one folder, and a different text once a symbolic link
// points elsewhere. If the library itself is a link, the link's path is kept too, because the
// library's headers are those beside the link.
std::string resolved_path(const fs::path& path) {
  std::error_code problem;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), problem);
  if (problem) return path;
  const fs::path link = folder / path.filename();
  return link.string() + '\0' + fs::weakly_canonical(link, problem).string();
}

bool can_be_created(fs::path path) {
  while (::access(path.c_str(), F_OK) != 0 && path.has_relative_path()) path = path.parent_path();
  return ::access(path.c_str(), W_OK) == 0;
}

// Asking with umask() would change it for a moment, for every thread.
std::string current_umask() {
  if (::access("/proc/self/status", R_OK) != 0) return "";
  return std::string(between(read_file("/proc/self/status"), "Umask:", "\n").value_or(""));
}

// Socket paths are limited to 107 bytes.
std::string short_digest(Hasher& hasher) { return to_hex(hasher.finish().substr(0, 6)); }

}  // namespace

std::vector<std::string> per_user_environment() {
  Variables variables = daemon_variables();
  std::vector<std::string> replaced = {"KILN_", "LD_PRELOAD="};
  for (auto& [name, value] : variables) {
    if (const auto paths = paths_in(name, value); !paths.empty()) value = join(paths, ",");
    replaced.push_back(name + "=");
  }
  variables["KILN_RUNTIME_DIR"] = runtime_folder();
  std::vector<std::string> entries = environment_without(replaced);
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::string settings_digest() {
  Variables variables = daemon_variables();
  const fs::path default_folder = user_cache_folder();
  const bool by_default = !variables.contains("KILN_CACHE");
  if (by_default && !default_folder.empty()) variables["KILN_CACHE"] = default_folder / "cache.db";
  // In these cases the database is under the temporary folder. See server/cache/location.h.
  if (by_default ? !can_be_created(default_folder) || on_network_file_system(default_folder)
                 : on_network_file_system(fs::absolute(variables["KILN_CACHE"]))) {
    variables["TMPDIR"] = environment("TMPDIR");
  }
  Hasher hasher;
  for (const auto& [name, value] : variables) {
    const std::vector<std::string> paths = paths_in(name, value);
    if (paths.empty()) hasher.add(name, value);
    for (const std::string& path : paths) hasher.add(name, resolved_path(path));
  }
  return short_digest(hasher);
}

std::string with_process_limits(const std::string& settings) {
  Hasher hasher;
  const auto add = [&](const char* tag, auto number) { hasher.add(tag, std::to_string(number)); };
  hasher.add("settings", settings).add("umask", current_umask());
  for (const auto resource : {RLIMIT_AS, RLIMIT_CORE, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE,
                              RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK}) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    // Many programs raise their soft limit of descriptors, and so does the daemon.
    if (resource != RLIMIT_NOFILE) add("soft limit", limit.rlim_cur);
    add("hard limit", limit.rlim_max);
  }

  constexpr int kIoPriorityOfProcess = 1;
  add("niceness", ::getpriority(PRIO_PROCESS, 0));
  add("scheduler", ::sched_getscheduler(0));
  add("I/O priority", ::syscall(SYS_ioprio_get, kIoPriorityOfProcess, 0));
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  hasher.add("affinity", {reinterpret_cast<const char*>(&cpus), sizeof cpus});
  const Resources resources = available_resources();
  add("CPUs", resources.cpus);
  add("memory", resources.memory_bytes);

  // Groups decide who owns new files in a shared folder, and which folders can be entered.
  std::vector<gid_t> groups(static_cast<size_t>(std::max(0, ::getgroups(0, nullptr))));
  if (::getgroups(static_cast<int>(groups.size()), groups.data()) < 0) groups.clear();
  groups.push_back(::getegid());
  for (const gid_t group : groups) add("group", group);
  return short_digest(hasher);
}

}  // namespace kiln
