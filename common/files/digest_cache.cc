#include "common/files/digest_cache.h"

#include <cstring>
#include <ctime>

namespace kiln {
namespace {

// A file can change again within one tick of its file system's clock, and keep its stamp.
constexpr int64_t kSettleSeconds = 2;
// Bounds the store, which each CLI run reads whole. Starting again costs one more hash a file.
constexpr size_t kMostRecords = 16384;

}  // namespace

uint64_t identity_of(const struct stat& status) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  return status.st_dev * kOddMultiplier + status.st_ino;
}

DigestCache::Stamp DigestCache::stamp_of(const struct stat& status) {
  return {static_cast<int64_t>(status.st_dev),
          static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

std::optional<std::string> DigestCache::find(const struct stat& status) {
  const MutexLock lock(mutex_);
  if (!std::exchange(loaded_, true)) load();
  const auto found = records_.find(identity_of(status));
  if (found == records_.end() || found->second.stamp != stamp_of(status)) return std::nullopt;
  return std::string(found->second.digest.data(), kDigestBytes);
}

void DigestCache::remember(const struct stat& status, const std::string& digest) {
  if (std::time(nullptr) - status.st_ctim.tv_sec <= kSettleSeconds) return;
  Record record{identity_of(status), stamp_of(status), {}};
  digest.copy(record.digest.data(), kDigestBytes);
  const MutexLock lock(mutex_);
  if (records_.size() >= kMostRecords) records_.clear();
  records_[record.identity] = record;
  changed_ = true;
}

// The store is a checksum, then the records as they lie in memory.
void DigestCache::load() {
  if (store_.empty() || ::access(store_.c_str(), R_OK) != 0) return;
  try {
    const std::string bytes = read_file(store_);
    const std::string_view body = std::string_view(bytes).substr(kDigestBytes);
    if (!bytes.starts_with(sha256(body))) return;
    records_.reserve(body.size() / sizeof(Record));
    for (size_t at = 0; at + sizeof(Record) <= body.size(); at += sizeof(Record)) {
      Record record{};
      std::memcpy(&record, body.data() + at, sizeof record);
      records_[record.identity] = record;
    }
  } catch (const std::exception&) {
    records_.clear();
  }
}

void DigestCache::save() {
  const MutexLock lock(mutex_);
  if (store_.empty() || !std::exchange(changed_, false)) return;
  std::string body;
  for (const auto& [identity, record] : records_) {
    body.append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  try {
    write_file(store_, sha256(body) + body);
  } catch (const std::system_error&) {
    changed_ = true;
  }
}

}  // namespace kiln
