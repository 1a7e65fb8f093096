#include "common/files/digest_cache.h"

#include <fcntl.h>

#include <cstring>
#include <vector>

#include "common/base/bounded_read.h"

namespace kiln {
namespace {

// Bounds the store, which each run of `kiln` reads whole. A full store is cleared, which costs one
// more hash for each file.
constexpr size_t kMaxRecords = 16384;

uint64_t slot_of(const FileStatus& status) { return identity_of(status) ^ (status.mount << 40U); }

// The numbers of devices and mounts are reused after a reboot, so a store is valid for one boot
// only.
std::string store_checksum(std::string_view records) {
  return Hasher().add("boot", boot_id()).add("records", records).finish();
}

// A compiler can have hundreds of megabytes, and many may be read at once.
std::string sha256_in_blocks(int descriptor, const std::string& path, uint64_t max_bytes) {
  Sha256 digest;
  std::vector<char> block(size_t{1} << 16U);
  for (uint64_t total = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor, block.data(), block.size()));
    if (count < 0) throw_errno("cannot read " + path);
    if (count == 0) break;
    if ((total += count) > max_bytes) throw FileTooLarge(path, total, max_bytes);
    digest.update({block.data(), static_cast<size_t>(count)});
  }
  return digest.finish();
}

}  // namespace

FileDigest DigestCache::digest(const ResolvedPath& file, uint64_t max_bytes, std::string* content) {
  std::optional<std::string> known = find(file.status);
  if (known && content == nullptr) return {std::move(*known), file.status};

  FileDigest made;
  const Fd opened(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  int error = opened ? read_status(opened.get(), made.status) : errno;
  if (error == 0 && !S_ISREG(made.status.mode)) error = EINVAL;
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot read " + file.path);

  const bool should_remember =
      !known && made.status.size <= max_bytes && make_stamp_reliable(opened.get(), made.status);
  if (content != nullptr) *content = read_all(opened.get(), file.path, max_bytes);
  if (made.status.size > max_bytes) throw FileTooLarge(file.path, made.status.size, max_bytes);
  made.sha256 =
      content != nullptr ? sha256(*content) : sha256_in_blocks(opened.get(), file.path, max_bytes);
  if (should_remember) remember(made);
  return made;
}

std::optional<std::string> DigestCache::find(const FileStatus& status) {
  const MutexLock lock(mutex_);
  if (!std::exchange(loaded_, true)) load();
  const auto found = records_.find(slot_of(status));
  if (found == records_.end() || found->second.status != status) return std::nullopt;
  return std::string(found->second.digest.data(), kDigestBytes);
}

void DigestCache::remember(const FileDigest& file) {
  Record record{file.status, {}};
  file.sha256.copy(record.digest.data(), kDigestBytes);
  const MutexLock lock(mutex_);
  if (records_.size() >= kMaxRecords) records_.clear();
  records_[slot_of(file.status)] = record;
  changed_ = true;
}

// The store is a checksum, then the records as they lie in memory.
void DigestCache::load() {
  if (store_.empty() || ::access(store_.c_str(), R_OK) != 0) return;
  try {
    const std::string bytes = read_file(store_);
    const std::string_view body = std::string_view(bytes).substr(kDigestBytes);
    if (!bytes.starts_with(store_checksum(body))) return;
    records_.reserve(body.size() / sizeof(Record));
    for (size_t at = 0; at + sizeof(Record) <= body.size(); at += sizeof(Record)) {
      Record record{};
      std::memcpy(&record, body.data() + at, sizeof record);
      records_[slot_of(record.status)] = record;
    }
  } catch (const std::exception&) {
    records_.clear();
  }
}

void DigestCache::save() {
  const MutexLock lock(mutex_);
  if (store_.empty() || !std::exchange(changed_, false)) return;
  std::string body;
  for (const auto& [slot, record] : records_) {
    body.append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  try {
    write_file(store_, store_checksum(body) + body);
  } catch (const std::system_error&) {
    changed_ = true;
  }
}

}  // namespace kiln
