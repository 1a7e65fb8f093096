#include "server/cache/transfer.h"

#include <fcntl.h>

#include "common/base/text.h"
#include "common/config/private_files.h"
#include "kiln/errors.h"
#include "server/cache/export_cpu.h"
#include "server/cache/export_key.h"

namespace kiln {
namespace {

// Returns a path for a temporary file. It is beside the cache file if that folder can be written,
// since that disk should have room for a file of the cache's size.
fs::path scratch_file(Cache& cache) {
  const fs::path& own = cache.disk().path();
  return partial_path(
      ::access(own.parent_path().c_str(), W_OK) == 0 ? own : fs::temp_directory_path() / "");
}

void sign_caller_entries(const fs::path& export_file, const fs::path& key_file) {
  std::vector<std::string> ids;
  Signatures signatures;
  {
    CacheFile file(export_file, false);
    file.for_each([&](const std::string& id, const v1::CacheEntry&) {
      if (is_caller_made(id)) ids.push_back(id);
    });
    if (ids.empty()) return;
    const std::optional<ExportKey> key = ExportKey::read_or_create(key_file);
    if (!key) return;
    for (const std::string& id : ids) signatures[id] = key->sign(file.read(id).value_or(""));
  }
  write_signatures(export_file, signatures);
}

}  // namespace

void export_cache(Cache& cache, const fs::path& key_file,
                  const std::function<void(std::string_view)>& write) {
  const ScopedPath copy(scratch_file(cache));
  create_private_file(copy.path());
  cache.disk().administer(false, [&](CacheFile& file) {
    file.copy_to(copy.path());
    write_export_cpu(copy.path());
    if (!key_file.empty()) sign_caller_entries(copy.path(), key_file);
  });
  const MappedFile mapped(copy.path());
  for (size_t at = 0; at < mapped.bytes().size(); at += kMiB)
    write(mapped.bytes().substr(at, kMiB));
}

v1::CacheReport import_cache(Cache& cache, const fs::path& key_file,
                             const std::function<bool(std::string&)>& read) {
  cache.disk().administer(true, [](CacheFile&) {});
  const ScopedPath upload(scratch_file(cache));
  // SQLite makes these if it is given a daemon's own file, which is in WAL mode.
  const ScopedPath log(upload.path().string() + "-wal");
  const ScopedPath index(upload.path().string() + "-shm");
  {
    const Fd fd(::open(upload.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!fd) throw_errno("cannot write " + upload.path().string());
    for (std::string piece; read(piece);) write_all(fd.get(), piece, upload.path());
  }
  warn_if_from_another_cpu(upload.path(), "the one being imported");
  v1::CacheReport report;
  // By id. A later entry may push an earlier one out again.
  std::unordered_map<std::string, uint64_t> stored_bytes;
  try {
    CacheFile source(upload.path(), false);
    const std::optional<ExportKey> key = ExportKey::read(key_file);
    Signatures signatures = key ? read_signatures(upload.path()) : Signatures();
    source.for_each([&](const std::string& id, const v1::CacheEntry&) {
      // The history is imported by the same rules as the entries, but it is not reported.
      v1::CacheReport unreported;
      v1::CacheReport& counts = is_history(id) ? unreported : report;
      std::string bytes = source.read(id).value_or("");
      if (is_caller_made(id) && !cache.trusts_caller_entries() &&
          !(key && key->verify(bytes, signatures[id])))
        return counts.set_untrusted(counts.untrusted() + 1);
      SealedEntry sealed = unseal(std::move(bytes));
      if (is_of_later_format(sealed.bytes)) return counts.set_skipped(counts.skipped() + 1);
      if (!sealed.entry || sealed.entry->id != id ||
          load_chunks(sealed, std::bind_front(&CacheFile::read_chunk, &source)) != Loaded::kWhole) {
        return counts.set_damaged(counts.damaged() + 1);
      }
      if (is_caller_made(id) && !is_history(id))
        cache.log_replacement(sealed.entry->key, sealed.entry->outcome.writer, Reach::kDisk);
      const std::optional<std::vector<std::string>> evicted = cache.keep(sealed);
      if (!evicted)
        throw ServiceError(StatusCode::kUnavailable,
                           "the cache cannot be written; the daemon's log says why");
      if (!is_history(id)) stored_bytes[id] = sealed.stored_bytes();
      for (const std::string& gone : *evicted) {
        if (stored_bytes.erase(gone) > 0) report.set_skipped(report.skipped() + 1);
      }
    });
  } catch (const ServiceError&) {
    throw;
  } catch (const std::runtime_error& problem) {
    throw ServiceError(StatusCode::kInvalidArgument,
                       fmt::format("not a whole Kiln export ({} entries were read): {}",
                                   stored_bytes.size(), problem.what()));
  }
  report.set_entries(stored_bytes.size());
  for (const auto& [id, bytes] : stored_bytes)
    report.set_stored_bytes(report.stored_bytes() + bytes);
  return report;
}

}  // namespace kiln
