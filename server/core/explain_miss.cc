#include "server/core/explain_miss.h"

#include <cmath>

#include "server/cache/admin.h"
#include "server/cache/history.h"
#include "server/cache/history_key.h"
#include "server/core/field_changes.h"
#include "server/tools/caller/step.h"

namespace kiln {
namespace {

constexpr int kMaxFields = 20'000;
constexpr size_t kMaxFieldNameBytes = 4 * kKiB;
constexpr size_t kMaxCompileNameBytes = kKiB;
constexpr size_t kMaxMissRequestBytes = 2 * kMiB;
constexpr int kMaxChangedNames = 100;
// Beyond the compile's own time, this much may pass between a look-up and the storing of its entry.
constexpr double kStoreSeconds = 5;

struct MissedCompile {
  std::string history_key;
  // The ids that its entry has, or would have.
  std::vector<std::string> entry_ids;
  // Null if the cache has no entry for the compile.
  SharedEntry entry;
  Fields fields;
};

int64_t seconds_before(int64_t microseconds, double seconds) {
  return microseconds -
         static_cast<int64_t>(std::min(seconds * 1e6, static_cast<double>(microseconds)));
}

v1::Miss miss_for(FieldChanges changes) {
  std::ranges::stable_sort(changes, std::greater(), &FieldChange::kind);
  v1::Miss miss;
  const int kind = changes.empty() ? v1::KeyField::DERIVED : changes[0].kind;
  static_assert(v1::Miss::INPUT_CHANGED + int{v1::KeyField::Kind_MAX} ==
                v1::Miss::COMPILER_CHANGED);
  miss.set_reason(static_cast<v1::Miss::Reason>(v1::Miss::INPUT_CHANGED + kind));
  for (const FieldChange& change : changes) {
    if (miss.changed_size() == kMaxChangedNames) break;
    // Another release of a compiler comes with hundreds of other headers.
    if (kind == v1::KeyField::COMPILER && change.kind == v1::KeyField::FILE) continue;
    if (!has(miss.changed(), change.name)) miss.add_changed(change.name);
  }
  return miss;
}

// Finds the past compile that is most similar to the missed one, among those given to consider().
class NearestCompile {
 public:
  NearestCompile(const MissedCompile& missed, const Requester& requester, double job_seconds)
      : missed_(missed), requester_(requester) {
    const int64_t now = now_in_microseconds();
    made_at_ = missed.entry ? missed.entry->outcome.made_at : now;
    job_start_ = seconds_before(now, job_seconds);
    const double seconds = missed.entry ? missed.entry->outcome.seconds : job_seconds;
    compile_start_ = std::max(job_start_, seconds_before(made_at_, seconds + kStoreSeconds));
  }

  void consider(const PastCompile& past) {
    // This leaves out the missed compile itself too.
    if (past.made_at >= made_at_) return;
    if (has(missed_.entry_ids, past.entry_id)) {
      // An entry that was stored after this compile began was not lost. The two ran side by side.
      was_evicted_ = was_evicted_ || past.made_at < compile_start_;
      return;
    }
    std::optional<FieldChanges> changes = changes_from(past);
    if (!changes || (past.made_at >= job_start_ && is_sibling(*changes))) return;
    const auto paths = std::ranges::count(*changes, v1::KeyField::PATH, &FieldChange::kind);
    const auto derived = std::ranges::count(*changes, v1::KeyField::DERIVED, &FieldChange::kind);
    const Rank rank(std::ssize(*changes) - paths - derived, paths, -past.used_at);
    if (nearest_ && nearest_->first <= rank) return;
    nearest_.emplace(rank, std::move(*changes));
  }

  v1::Miss miss(bool saw_whole_history) const {
    if (nearest_ && !was_evicted_) return miss_for(nearest_->second);
    v1::Miss miss;
    if (was_evicted_) {
      miss.set_reason(v1::Miss::EVICTED);
    } else if (saw_whole_history) {
      miss.set_reason(v1::Miss::NEVER_SEEN);
    }
    return miss;
  }

 private:
  // The compile with the fewest changes comes first, and of those the most recently used, which
  // is the likeliest to be what the user ran last. Paths only break a tie in the other changes,
  // since moving a single folder changes many paths.
  using Rank = std::tuple<ptrdiff_t, ptrdiff_t, int64_t>;

  // Within one job, only a file or a variable can be said to have changed. Any other difference
  // means that the job needs both compiles.
  static bool is_sibling(const FieldChanges& changes) {
    return changes.empty() || std::ranges::any_of(changes, [](const FieldChange& change) {
             return change.kind != v1::KeyField::FILE && change.kind != v1::KeyField::VARIABLE;
           });
  }

  std::optional<FieldChanges> changes_from(const PastCompile& past) const {
    const bool is_own = requester_.is_admin() || past.writer == requester_.name;
    // A caller that was answered with an entry had all its inputs, though maybe under other paths.
    if (is_own || requester_.may_use(Grants::Kind::kArtifact, past.entry_id))
      return changes_between(missed_.fields, past.fields, is_own);
    return changes_from_stranger(missed_.fields, past.fields);
  }

  const MissedCompile& missed_;
  const Requester& requester_;
  // These three are in microseconds since 1970.
  int64_t made_at_;
  int64_t job_start_;
  int64_t compile_start_;
  bool was_evicted_ = false;
  std::optional<std::pair<Rank, FieldChanges>> nearest_;
};

void check_miss_request(const v1::ExplainMissRequest& request) {
  const auto require = [](bool holds, const char* problem) {
    if (!holds) throw ServiceError(StatusCode::kInvalidArgument, problem);
  };
  require(request.has_key() || request.has_entry_id(), "the request needs a key or an entry_id");
  require(std::isfinite(request.job_seconds()) && request.job_seconds() >= 0,
          "job_seconds must be a number from 0 on");
  require(request.name().size() <= kMaxCompileNameBytes, "a name has at most 1,024 bytes");
  require(request.fields_size() <= kMaxFields, "a compile has at most 20,000 fields");
  require(request.ByteSizeLong() <= kMaxMissRequestBytes, "a compile's fields have at most 2 MiB");
  for (const v1::KeyField& field : request.fields()) {
    require(v1::KeyField::Kind_IsValid(field.kind()),
            "a field's kind is not one that this release knows");
    require(field.name().size() <= kMaxFieldNameBytes, "a field's name has at most 4,096 bytes");
    require(field.digest().size() <= kDigestBytes, "a field's digest has at most 32 bytes");
  }
}

v1::Miss reason_for(const MissedCompile& missed, Cache& cache, const Requester& requester,
                    double job_seconds) {
  NearestCompile nearest(missed, requester, job_seconds);
  return nearest.miss(visit_history(cache, missed.history_key,
                                    std::bind_front(&NearestCompile::consider, &nearest)));
}

v1::ExplainMissResponse explain_caller_made(const v1::ExplainMissRequest& request,
                                            const CallerTool& tool, Cache& cache,
                                            const Requester& requester, bool writer) {
  const std::string key = key_of_caller_entry(request.key());
  const auto ids = possible_ids(key, {});
  const MissedCompile missed{history_key(tool.name(), request.name(), true),
                             {ids.begin(), ids.end()},
                             cache.peek(key, Reach::kShared),
                             compact_fields({request.fields().begin(), request.fields().end()})};
  v1::ExplainMissResponse response;
  *response.mutable_miss() = reason_for(missed, cache, requester, request.job_seconds());
  if (std::string warning = writer ? cache.storage_warning(key) : ""; !warning.empty())
    response.set_storage_warning(std::move(warning));
  // If a compile that stored nothing were added, a later miss would be reported as an eviction.
  if (writer && missed.entry && missed.entry->outcome.tool == tool.name())
    add_to_history(cache, *missed.entry, request.name(), missed.fields, requester.name);
  return response;
}

v1::ExplainMissResponse explain_daemon_made(const v1::ExplainMissRequest& request, Cache& cache,
                                            const Requester& requester) {
  v1::ExplainMissResponse response;
  const std::string id = id_from_hex(request.entry_id());
  const SharedEntry entry = is_caller_made(id) ? nullptr : cache.find_by_id(id);
  // The fields name files as the caller who asked for the compile did, so a hit is not enough.
  if (!entry || !(requester.is_admin() || entry->outcome.writer == requester.name)) return response;
  const std::string& name = entry->outcome.name_in_history();
  const MissedCompile missed{
      history_key(entry->outcome.tool, name, false), {id}, entry, fields_of_entry(cache, *entry)};
  if (missed.fields.empty()) return response;
  response.set_name(valid_utf8(name));
  *response.mutable_miss() = reason_for(missed, cache, requester, request.job_seconds());
  return response;
}

}  // namespace

v1::ExplainMissResponse explain_miss(const v1::ExplainMissRequest& request, Tools& tools,
                                     Cache& cache, const Requester& requester, bool writer) {
  check_miss_request(request);
  if (request.has_entry_id()) return explain_daemon_made(request, cache, requester);
  return explain_caller_made(request, tools.caller_tool(request.key().tool()), cache, requester,
                             writer);
}

}  // namespace kiln
