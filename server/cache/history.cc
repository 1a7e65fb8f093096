#include "server/cache/history.h"

#include "common/base/check.h"
#include "server/cache/history_key.h"
#include "server/cache/stored.pb.h"

namespace kiln {
namespace {

// It holds stored.proto's Fields. Another format would get another name.
constexpr const char* kFieldsOutput = "fields-1";
// A collision would only leave a field out of an explanation.
constexpr size_t kShortDigestBytes = 8;

// Returns nothing for an entry that is malformed or of a later format.
std::optional<PastCompile> past_compile_in(const Entry& history) {
  const Outcome& outcome = history.outcome;
  const std::string_view bytes = outcome.output(kFieldsOutput);
  stored::Fields stored;
  if (outcome.manifest.size() != 1 || bytes.empty() ||
      !stored.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return std::nullopt;
  }
  PastCompile past{outcome.manifest[0].sha256, outcome.manifest[0].modified, outcome.writer};
  for (stored::Fields::Field& each : *stored.mutable_fields()) {
    if (!v1::KeyField::Kind_IsValid(each.kind())) return std::nullopt;
    v1::KeyField& field = past.fields.emplace_back();
    field.set_kind(static_cast<v1::KeyField::Kind>(each.kind()));
    field.set_name(std::move(*each.mutable_name()));
    field.set_digest(std::move(*each.mutable_digest()));
  }
  return past;
}

}  // namespace

Fields compact_fields(const Fields& fields) {
  Fields compact;
  std::map<std::pair<int, std::string_view>, size_t> positions;
  for (const v1::KeyField& field : fields) {
    const auto [position, is_new] =
        positions.try_emplace({field.kind(), field.name()}, compact.size());
    if (is_new) compact.emplace_back(field).clear_digest();
    v1::KeyField& merged = compact[position->second];
    merged.set_digest(sha256(merged.digest() + field.digest()).substr(0, kShortDigestBytes));
  }
  return compact;
}

void add_to_history(Cache& cache, const Entry& entry, const std::string& name, const Fields& fields,
                    const std::string& writer) {
  KILN_CHECK(!is_history(entry.id));
  stored::Fields stored;
  for (const v1::KeyField& field : fields) {
    stored::Fields::Field& each = *stored.add_fields();
    each.set_kind(field.kind());
    each.set_name(field.name());
    each.set_digest(field.digest());
  }
  stored.set_present(true);
  Outcome outcome{.name = name, .tool = entry.outcome.tool, .manifest = history_manifest(entry)};
  outcome.writer = writer;
  outcome.add_output(kFieldsOutput, stored.SerializeAsString());
  cache.store(history_key(entry.outcome.tool, name, is_caller_made(entry.id)), std::move(outcome),
              nullptr);
}

Fields fields_of_entry(Cache& cache, const Entry& entry) {
  const std::string& id = history_id_of(entry);
  const SharedEntry history = id.empty() ? nullptr : cache.find_by_id(id);
  return history ? past_compile_in(*history).value_or(PastCompile()).fields : Fields();
}

bool visit_history(Cache& cache, const std::string& key,
                   const std::function<void(const PastCompile&)>& visit) {
  KILN_CHECK(is_history(key));
  return cache.visit_all(key, [&](const Entry& history) {
    std::optional<PastCompile> past = past_compile_in(history);
    if (!past) return;
    past->used_at = past->made_at;
    for (const SharedEntry& entry : cache.memory().find(group_of(past->entry_id))) {
      if (entry->id == past->entry_id)
        past->used_at = std::max(past->used_at, entry->last_hit.load());
    }
    visit(*past);
  });
}

}  // namespace kiln
