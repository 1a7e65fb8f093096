#include "common/config/resources.h"

#include <sched.h>

#include "common/base/text.h"

namespace kiln {
namespace {

std::string read_or_empty(const fs::path& path) {
  // Most of these files do not exist, and each client looks for them: exceptions would be slow.
  if (::access(path.c_str(), R_OK) != 0) return "";
  try {
    return std::string(trim(read_file(path)));
  } catch (const std::system_error&) {
    return "";
  }
}

// For files such as memory.stat, whose lines each have a name and a number.
std::optional<uint64_t> number_named(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() >= 2 && words[0] == name) return parse_unsigned(words[1]);
  }
  return std::nullopt;
}

uint64_t unreclaimable_bytes(const fs::path& folder) {
  const std::string counts = read_or_empty(folder / "memory.stat");
  const auto count = [&](std::string_view name) { return number_named(counts, name).value_or(0); };
  // The first names are those of cgroup v2, and the others are those of v1.
  return std::max(count("anon") + count("shmem"), count("total_rss") + count("total_shmem"));
}

// "max" and "-1" do not parse, and mean no limit.
void apply_limits(Resources& resources, const fs::path& folder) {
  const std::string cpu = read_or_empty(folder / "cpu.max") + " " +
                          read_or_empty(folder / "cpu.cfs_quota_us") + " " +
                          read_or_empty(folder / "cpu.cfs_period_us");
  if (const auto words = split(cpu, ' '); words.size() == 2) {
    const auto quota = parse_unsigned(words[0]);
    const uint64_t period = parse_unsigned(words[1]).value_or(0);
    if (quota && period > 0) {
      const uint64_t cpus = (*quota + period - 1) / period;
      resources.cpus = static_cast<uint32_t>(std::clamp<uint64_t>(cpus, 1, resources.cpus));
    }
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    const std::optional<uint64_t> limit = parse_unsigned(read_or_empty(folder / name));
    if (!limit) continue;
    resources.memory_bytes = std::min(resources.memory_bytes, *limit);
    resources.free_memory_bytes = std::min(resources.free_memory_bytes,
                                           *limit - std::min(*limit, unreclaimable_bytes(folder)));
  }
}

}  // namespace

Resources within_cgroup(Resources host, std::string_view membership, const fs::path& mount) {
  for (const std::string_view line : split(membership, '\n')) {
    const std::string_view controllers = between(line, ":", ":").value_or("");
    fs::path folder = mount / controllers;
    apply_limits(host, folder);
    const size_t path = std::min(line.find(":/"), line.size() - 1) + 1;
    for (const std::string_view name : split(line.substr(path), '/')) {
      folder /= name;
      apply_limits(host, folder);
    }
  }
  return host;
}

Resources available_resources() {
  cpu_set_t allowed;
  const long cpus = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : ::sysconf(_SC_NPROCESSORS_ONLN);
  const auto memory = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const auto free_kib = number_named(read_or_empty("/proc/meminfo"), "MemAvailable:");
  const Resources host{static_cast<uint32_t>(cpus), memory, free_kib ? *free_kib * 1024 : memory};
  return within_cgroup(host, read_or_empty("/proc/self/cgroup"), "/sys/fs/cgroup");
}

}  // namespace kiln
