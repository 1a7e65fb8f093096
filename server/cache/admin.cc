#include "server/cache/admin.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "kiln/errors.h"

namespace kiln {

std::string id_from_hex(const std::string& hex) {
  const std::optional<std::string> id = from_hex(hex);
  if (id && id->size() == kDigestBytes) return *id;
  throw ServiceError(StatusCode::kInvalidArgument, "an artifact id is 64 hex digits");
}

v1::ListCacheResponse list_cache(Cache& cache, const v1::ListCacheRequest& request) {
  const std::string after = request.after_id().empty() ? "" : id_from_hex(request.after_id());
  v1::ListCacheResponse response;
  cache.disk().administer(false, [&](CacheFile& file) {
    // An empty response ends the listing, so a page that holds only history is passed over.
    for (auto page = file.list(after); !page.empty();) {
      for (const v1::CacheEntry& entry : page) {
        if (!is_history(id_from_hex(entry.id()))) *response.add_entries() = entry;
      }
      if (!response.entries().empty()) return;
      page = file.list(id_from_hex(page.back().id()));
    }
  });
  for (v1::CacheEntry& listed : *response.mutable_entries()) {
    const std::string id = id_from_hex(listed.id());
    const SharedEntry entry = is_caller_made(id) ? cache.disk().read(id).entry : nullptr;
    if (entry && !entry->outcome.writer.empty())
      listed.set_writer(valid_utf8(entry->outcome.writer));
  }
  return response;
}

v1::CacheReport prune_cache(Cache& cache, const v1::PruneCacheRequest& request) {
  std::vector<std::string> ids;
  for (const std::string& hex : request.ids()) ids.push_back(id_from_hex(hex));
  v1::CacheReport removed = cache.evict(ids);
  if (!request.has_max_bytes() && !request.has_unused_for_seconds()) return removed;

  const v1::CacheReport pruned = cache.prune(
      request.has_max_bytes() ? request.max_bytes() : UINT64_MAX,
      request.has_unused_for_seconds() ? Seconds(request.unused_for_seconds()) : Seconds::max());
  removed.set_entries(removed.entries() + pruned.entries());
  removed.set_stored_bytes(removed.stored_bytes() + pruned.stored_bytes());
  return removed;
}

}  // namespace kiln
