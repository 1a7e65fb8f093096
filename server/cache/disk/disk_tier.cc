#include "server/cache/disk/disk_tier.h"

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/private_files.h"
#include "common/files/digest_cache.h"
#include "kiln/errors.h"
#include "server/support/log.h"

namespace kiln {
namespace {

constexpr Seconds kCatchUpInterval{5};
constexpr Seconds kMergeInterval{1};
constexpr Seconds kTimeoutAtStart{5};
constexpr uint64_t kMaxUnwrittenBytes = 32 * kMiB;
constexpr size_t kMaxUnwritten = 1024;

uint64_t identity_at(const fs::path& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? identity_of(status) : 0;
}

// A database that SQLite itself made, as it did for earlier releases, is readable by all. So are
// its -wal and -shm files and its damaged copies.
void make_database_private(const fs::path& path) {
  std::error_code problem;
  const fs::path database = fs::canonical(path, problem);
  if (problem) return;
  for (const char* suffix : {"", "-wal", "-shm"}) revoke_default_access(database.string() + suffix);
  const std::string damaged = path.filename().string() + ".damaged-";
  for (fs::directory_iterator at(path.parent_path(), problem), end; at != end;
       at.increment(problem)) {
    if (at->path().filename().native().starts_with(damaged)) revoke_default_access(at->path());
  }
}

}  // namespace

DiskTier::DiskTier(fs::path path, uint64_t capacity, bool writable, Counters& counters,
                   std::shared_ptr<Tombstones> tombstones)
    : path_(std::move(path)),
      capacity_(capacity),
      writable_(writable),
      counters_(counters),
      tombstones_(std::move(tombstones)) {
  if (path_.empty()) return;
  {
    const MutexLock lock(mutex_);
    open(kTimeoutAtStart);
  }
  merge_tombstones();
  if (writable_) background_ = every(kCatchUpInterval, [this] { catch_up(); });
  if (tombstones_) merger_ = every(kMergeInterval, [this] { merge_tombstones(); });
}

DiskTier::~DiskTier() {
  background_ = {};
  merger_ = {};
  catch_up();
  merge_tombstones();
}

void DiskTier::open(Seconds timeout) {
  file_ = nullptr;
  if (writable_) {
    create_private_folders(path_.parent_path());
    // SQLite would make it readable by all. Its -wal and -shm files take the database's mode.
    create_private_file(path_);
  }
  for (const bool last_try : {false, true}) {
    try {
      identity_ = identity_at(path_);
      file_ = std::make_shared<CacheFile>(path_, writable_, timeout);
      identity_ = identity_at(path_);
      if (file_->writable()) make_database_private(path_);
      if (writable_ && !file_->writable()) {
        warn_once("the cache cannot be written; new entries stay in memory",
                  "it is read-only, full or locked");
      }
      return;
    } catch (const std::runtime_error& problem) {
      const auto* error = dynamic_cast<const sql::Error*>(&problem);
      if (error != nullptr && error->damaged() && writable_ && !last_try) {
        set_aside(problem.what());
        continue;
      }
      warn_once("the cache cannot be used; entries stay in memory", problem.what());
      return;
    }
  }
}

void DiskTier::set_aside(const std::string& reason) {
  // Another daemon has done so already.
  if (identity_ != identity_at(path_)) return;
  // The file may be valuable and named as the cache by mistake, so no file that was set aside
  // earlier is overwritten.
  const std::string aside = fmt::format("{}.damaged-{}", path_.string(), random_name());
  for (const char* suffix : {"-wal", "-shm"}) ::unlink((path_.string() + suffix).c_str());
  if (::rename(path_.c_str(), aside.c_str()) != 0) return;
  revoke_default_access(aside);
  // A database that several users shared stays shared.
  std::error_code gone;
  if (const fs::file_status old = fs::status(aside, gone); !gone)
    create_private_file(path_, old.permissions() | kPrivateFileMode);
  ++counters_.damaged_entries;
  log::warn("the cache was damaged and has been set aside", {{"as", aside}, {"reason", reason}});
}

void DiskTier::warn_once(const std::string& message, const std::string& reason) {
  if (warned_.insert(message).second)
    log::warn(message, {{"file", path_.native()}, {"reason", reason}});
}

std::shared_ptr<CacheFile> DiskTier::current() {
  const MutexLock lock(mutex_);
  return file_;
}

bool DiskTier::attempt(bool changes, const std::function<void(CacheFile&)>& work) {
  const std::shared_ptr<CacheFile> file = current();
  if (!file || (changes && !file->writable())) return false;
  try {
    work(*file);
    return true;
  } catch (const sql::Error& problem) {
    const MutexLock lock(mutex_);
    if (!file->writable() || !file->is_damage(problem)) {
      warn_once(changes ? "the cache cannot be written; new entries stay in memory"
                        : "the cache cannot be read",
                problem.what());
    } else if (file == file_) {
      set_aside(problem.what());
      open(kTimeoutAtStart);
    }
    return false;
  }
}

void DiskTier::administer(bool changes, const std::function<void(CacheFile&)>& work) {
  catch_up();
  merge_tombstones();
  const std::shared_ptr<CacheFile> file = current();
  if (!file || (changes && !file->writable())) {
    throw ServiceError(StatusCode::kFailedPrecondition,
                       file ? "the daemon's cache is read-only"
                            : "the daemon has no cache file; its log says why");
  }
  try {
    work(*file);
  } catch (const sql::Error& problem) {
    throw ServiceError(StatusCode::kUnavailable,
                       fmt::format("{}: {}", path_.string(), problem.what()));
  }
}

v1::CacheReport DiskTier::prune(uint64_t max_bytes, int64_t used_before) {
  v1::CacheReport removed;
  administer(true, [&](CacheFile& file) {
    const MutexLock catching_up(catching_up_);
    removed = file.prune(max_bytes, used_before);
    // These could not be written just now, so the prune has not judged them.
    const MutexLock lock(backlog_mutex_);
    unwritten_.clear();
  });
  return removed;
}

std::vector<std::string> DiskTier::ids_in(std::string_view prefix) {
  std::vector<std::string> ids;
  attempt(false, [&](CacheFile& file) { ids = file.ids_in(prefix); });
  return ids;
}

SealedEntry DiskTier::read(std::string_view id) {
  std::optional<std::string> bytes;
  attempt(false, [&](CacheFile& file) { bytes = file.read(id); });
  if (!bytes || is_of_later_format(*bytes)) return {};
  if (SealedEntry sealed = unseal(std::move(*bytes)); sealed.entry && sealed.entry->id == id)
    return sealed;
  drop_damaged(id);
  return {};
}

bool DiskTier::load_chunks(SealedEntry& sealed) {
  const Loaded loaded = kiln::load_chunks(sealed, [&](const std::string& digest) {
    std::optional<std::string> bytes;
    attempt(false, [&](CacheFile& file) { bytes = file.read_chunk(digest); });
    return bytes;
  });
  // A chunk that is missing may just have been evicted.
  if (loaded == Loaded::kDamaged) drop_damaged(sealed.entry->id);
  return loaded == Loaded::kWhole;
}

void DiskTier::drop_damaged(std::string_view id) {
  if (!is_history(id)) ++counters_.damaged_entries;
  log::warn("dropped a damaged entry", {{"id", to_hex(id)}});
  attempt(true, [&](CacheFile& file) { file.erase({std::string(id)}); });
}

void DiskTier::merge_tombstones() try {
  const std::shared_ptr<CacheFile> file = current();
  if (!file || !tombstones_) return;
  const MutexLock lock(merging_);
  const std::pair revisions(file->tombstones_revision(), tombstones_->revision());
  if (merged_file_.lock() == file && merged_revisions_ == revisions) return;
  const PruneTimes stored = file->tombstones();
  tombstones_->add(stored);
  const PruneTimes missing = tombstones_->missing_from(stored);
  if (!missing.empty() && file->writable()) file->add_tombstones(missing);
  merged_file_ = file;
  merged_revisions_ = revisions;
} catch (const sql::Error&) {
  // The next merge tries again, and the next request that meets this trouble reports it.
  return;
}

std::optional<std::vector<std::string>> DiskTier::put(const SealedEntry& sealed) {
  if (path_.empty()) return std::nullopt;
  catch_up();
  std::optional<std::vector<std::string>> evicted = try_put(sealed);
  if (!evicted) put_later(sealed);
  return evicted;
}

bool DiskTier::put_later(const SealedEntry& sealed) {
  const MutexLock lock(backlog_mutex_);
  uint64_t bytes = sealed.entry->memory_bytes();
  for (const SealedEntry& each : unwritten_) bytes += each.entry->memory_bytes();
  if (path_.empty() || bytes > kMaxUnwrittenBytes || unwritten_.size() >= kMaxUnwritten)
    return false;
  unwritten_.push_back(sealed);
  return true;
}

std::optional<std::vector<std::string>> DiskTier::try_put(const SealedEntry& sealed) {
  {
    // Someone removed or replaced the file, or it could not be opened for writing before.
    const MutexLock lock(mutex_);
    if (!file_ || !file_->writable() || identity_ != identity_at(path_)) open(Seconds(0));
  }
  std::vector<std::string> evicted;
  const auto write = [&](CacheFile& file) { evicted = file.put(sealed, capacity_); };
  const std::shared_ptr<CacheFile> before = current();
  // The first attempt may find the file damaged, and replace it.
  if (!attempt(true, write) && (current() == before || !attempt(true, write))) return std::nullopt;
  counters_.evictions +=
      static_cast<uint64_t>(std::ranges::count_if(evicted, std::not_fn(is_history)));
  return evicted;
}

void DiskTier::mark_used(const std::string& id) {
  if (!writable_ || path_.empty()) return;
  const MutexLock lock(backlog_mutex_);
  uses_[id] = now_in_microseconds();
}

void DiskTier::catch_up() {
  MutexLock catching_up(catching_up_);
  MutexLock lock(backlog_mutex_);
  const UseTimes times = std::exchange(uses_, {});
  while (!unwritten_.empty()) {
    SealedEntry sealed = std::move(unwritten_.front());
    unwritten_.pop_front();
    lock.unlock();
    const bool written = try_put(sealed).has_value();
    lock.lock();
    if (written) continue;
    unwritten_.push_back(std::move(sealed));
    break;
  }
  lock.unlock();
  catching_up.unlock();
  if (!times.empty()) attempt(true, [&](CacheFile& file) { file.mark_used(times); });
}

v1::CacheReport DiskTier::totals() {
  v1::CacheReport report;
  attempt(false, [&](CacheFile& file) { report = file.totals(); });
  return report;
}

v1::CacheReport DiskTier::verify() {
  v1::CacheReport report;
  const uint64_t entries = totals().entries();
  if (current() && !attempt(false, [](CacheFile& file) { file.check_structure(); })) {
    report.set_damaged(std::max<uint64_t>(entries, 1));
    return report;
  }
  administer(false, [&](CacheFile& file) {
    file.for_each([&](const std::string& id, const v1::CacheEntry& listed) {
      const bool is_later = is_of_later_format(file.read(id).value_or(""));
      SealedEntry sealed = read(id);
      const bool is_sound = sealed.entry && load_chunks(sealed);
      if (sealed.entry && !is_sound && file.writable()) file.erase({id});
      if (is_history(id)) return;
      if (is_later) {
        report.set_skipped(report.skipped() + 1);
      } else if (is_sound) {
        report.set_entries(report.entries() + 1);
        report.set_stored_bytes(report.stored_bytes() + listed.stored_bytes());
      } else {
        report.set_damaged(report.damaged() + 1);
      }
    });
  });
  return report;
}

}  // namespace kiln
