#include "server/cache/admin.h"

#include <fnmatch.h>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "kiln/errors.h"
#include "server/cache/history.h"
#include "server/cache/short_ids.h"

namespace kiln {
namespace {

// A name such as "scan<int[4]>" also matches itself, although it is not a pattern for itself.
bool name_matches(const std::string& name, const std::string& pattern) {
  return pattern.empty() || name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

void add_tool_and_writer(const Entry& entry, v1::CacheEntry& listed) {
  listed.set_tool(valid_utf8(entry.outcome.tool));
  if (is_caller_made(entry.id) && !entry.outcome.writer.empty())
    listed.set_writer(valid_utf8(entry.outcome.writer));
}

// Returns whether the request asks for the entry, and then fills in what the file's index lacks.
bool complete_if_wanted(Cache& cache, const v1::ListCacheRequest& request, v1::CacheEntry& listed) {
  const auto has_wanted_tool = [&] {
    return request.tool().empty() || listed.tool() == request.tool();
  };
  const std::string id = *from_hex(listed.id());
  if (is_history(id) || !name_matches(listed.name(), request.name())) return false;
  if (listed.tool().empty() || (is_caller_made(id) && has_wanted_tool())) {
    if (const SharedEntry entry = cache.disk().read(id).entry) add_tool_and_writer(*entry, listed);
  }
  return has_wanted_tool();
}

[[noreturn]] void throw_no_entry(const std::string& id) {
  throw ServiceError(StatusCode::kInvalidArgument,
                     fmt::format("the cache has no entry with the id {}", id));
}

SealedEntry find_named_entry(Cache& cache, const std::string& id) {
  const std::optional<std::string> whole = resolve_id(cache, id);
  if (!whole) throw_no_entry(id);
  SealedEntry sealed = cache.inspect(*whole, true);
  if (sealed.entry) return sealed;
  throw ServiceError(
      StatusCode::kFailedPrecondition,
      fmt::format("the entry {} cannot be read: it is damaged, or a later release made it", id));
}

std::string id_to_prune(Cache& cache, const std::string& text) {
  const std::optional<std::string> whole = parse_whole_id(text);
  try {
    if (std::optional<std::string> id = resolve_id(cache, text)) return *id;
  } catch (const ServiceError& problem) {
    // The tombstone of a whole id can wait for a shared tier that is out of reach.
    if (whole && problem.code() == StatusCode::kAborted) return *whole;
    throw;
  }
  // Another replica may have a copy that the shared tier has lost.
  if (whole && cache.shared().exists() && tool_in_tombstone_id(*whole).empty())
    cache.evict({*whole});
  throw_no_entry(text);
}

void check_tools_are_known(Cache& cache, const std::vector<std::string>& tools,
                           std::set<std::string> known) {
  for (const std::unique_ptr<DiskTier>& disk : cache.disks()) {
    if (!disk->current()) continue;
    disk->administer(false, [&](CacheFile& file) {
      for (const auto& [tool, newest] : file.newest_by_tool()) known.insert(tool);
    });
  }
  for (const std::string& tool : cache.tombstones().tools()) known.insert(tool);
  for (const std::string& tool : tools) {
    if (known.contains(tool)) continue;
    const auto shared = cache.shared().caller_tools();
    if (!shared) {
      throw ServiceError(StatusCode::kAborted,
                         fmt::format("this daemon has seen no tool '{}', and the shared tier could "
                                     "not be asked about it",
                                     tool));
    }
    known.insert(shared->begin(), shared->end());
    if (known.contains(tool)) continue;
    const std::string near = nearest(tool, {known.begin(), known.end()});
    throw ServiceError(
        StatusCode::kInvalidArgument,
        fmt::format("the cache has seen no tool '{}', only {}{}", tool, join(known, ", "),
                    near.empty() ? "" : "; did you mean '" + near + "'?"));
  }
}

}  // namespace

std::string id_from_hex(const std::string& hex) {
  if (std::optional<std::string> id = parse_whole_id(hex)) return *id;
  throw ServiceError(StatusCode::kInvalidArgument, "an id is 64 hex digits");
}

v1::ListCacheResponse list_cache(Cache& cache, const v1::ListCacheRequest& request) {
  std::string after = request.after_id().empty() ? "" : id_from_hex(request.after_id());
  v1::ListCacheResponse response;
  // An empty response ends the listing, so pages without a match are passed over.
  while (response.entries().empty()) {
    std::vector<v1::CacheEntry> page;
    cache.disk().administer(false, [&](CacheFile& file) { page = file.list(after); });
    if (page.empty()) break;
    after = *from_hex(page.back().id());
    for (v1::CacheEntry& listed : page) {
      if (complete_if_wanted(cache, request, listed)) *response.add_entries() = std::move(listed);
    }
  }
  return response;
}

v1::ShowCacheEntryResponse show_cache_entry(Cache& cache,
                                            const v1::ShowCacheEntryRequest& request) {
  const SealedEntry sealed = find_named_entry(cache, request.id());
  const Entry& entry = *sealed.entry;
  const Outcome& outcome = entry.outcome;
  v1::ShowCacheEntryResponse response;
  v1::CacheEntry& listed = *response.mutable_entry();
  listed.set_id(to_hex(entry.id));
  listed.set_name(valid_utf8(outcome.name));
  listed.set_target(valid_utf8(outcome.target));
  listed.set_stored_bytes(sealed.stored_bytes());
  listed.set_failed(outcome.failed());
  add_tool_and_writer(entry, listed);
  if (cache.disk().current()) {
    cache.disk().administer(
        false, [&](CacheFile& file) { listed.set_last_used(file.last_used(entry.id)); });
  }
  for (const auto& [name, bytes] : outcome.outputs) {
    v1::ShowCacheEntryResponse::Output& output = *response.add_outputs();
    output.set_name(valid_utf8(name));
    output.set_bytes(bytes.size());
  }
  for (const v1::KeyField& field : fields_of_entry(cache, entry)) *response.add_fields() = field;
  response.set_compile_seconds(outcome.seconds);
  response.set_made_at(outcome.made_at / 1'000'000);
  response.set_made_by(entry.retired ? "1.0" : valid_utf8(entry.made_by));
  response.set_log(valid_utf8(outcome.log.substr(0, outcome.log.find('\0'))));
  return response;
}

v1::CacheReport prune_cache(Cache& cache, const v1::PruneCacheRequest& request,
                            std::set<std::string> counted_tools) {
  const std::vector<std::string> tools(request.tools().begin(), request.tools().end());
  if (!tools.empty()) check_tools_are_known(cache, tools, std::move(counted_tools));
  std::vector<std::string> ids;
  for (const std::string& text : request.ids()) ids.push_back(id_to_prune(cache, text));
  v1::CacheReport removed = cache.evict(ids, tools);
  if (!request.has_max_bytes() && !request.has_unused_for_seconds()) return removed;

  const v1::CacheReport pruned = cache.prune(
      request.has_max_bytes() ? request.max_bytes() : UINT64_MAX,
      request.has_unused_for_seconds() ? Seconds(request.unused_for_seconds()) : Seconds::max());
  removed.set_entries(removed.entries() + pruned.entries());
  removed.set_stored_bytes(removed.stored_bytes() + pruned.stored_bytes());
  return removed;
}

}  // namespace kiln
