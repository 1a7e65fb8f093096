#include "server/cache/shared/stored_files.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/cache/entry.h"

namespace kiln {
namespace {

// No chunk is larger, although compression can add a few bytes to its MiB. Few entries are.
constexpr uint64_t kMaxChunkFileBytes = kMiB + 64 * kKiB;

bool has_kilns_content(SharedStore& store, const StoredFile& file) {
  if (file.bytes == 0) return false;
  if (!file.is_chunk) return starts_like_an_entry(store.read_start(file, kEntryMagicBytes));
  if (file.bytes > kMaxChunkFileBytes) return false;
  const std::string bytes = store.read_start(file, file.bytes);
  return is_chunk(bytes) && to_hex(sha256(bytes)) == file.name();
}

}  // namespace

bool is_lower_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

void sort_newest_first(std::vector<StoredFile>& files) {
  std::ranges::stable_sort(files, std::greater(), &StoredFile::used);
}

std::vector<StoredFile> list_kilns_files(SharedStore& store) {
  std::vector<StoredFile> files = store.list_files();
  std::erase_if(files, [&](const StoredFile& file) {
    return file.bytes > kMaxChunkFileBytes && !has_kilns_content(store, file);
  });
  sort_newest_first(files);
  return files;
}

void remove_files_beyond(SharedStore& store, const std::vector<StoredFile>& files,
                         uint64_t max_bytes, Seconds max_age) {
  const std::time_t now = std::time(nullptr);
  uint64_t bytes = 0;
  for (const StoredFile& file : files) {
    bytes += file.bytes;
    const bool is_beyond = bytes > max_bytes || std::difftime(now, file.used) > max_age.count();
    if (is_beyond && has_kilns_content(store, file)) store.remove_file(file);
  }
}

}  // namespace kiln
