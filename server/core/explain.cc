#include "server/core/explain.h"

#include "common/base/text.h"

namespace kiln {
namespace {

std::string summarised(std::string_view value) {
  constexpr size_t kLongest = 200;
  if (value.size() <= kLongest && !contains(value, "\n")) return valid_utf8(value);
  return fmt::format("{} B, SHA-256 {}", value.size(), to_hex(sha256(value)));
}

}  // namespace

void explain_step(Step& step, Cache& cache, const Requester& requester,
                  v1::Explanation& explanation) {
  explanation.set_request_key(to_hex(step.key()));
  for (const auto& [name, value] : step.key_fields()) {
    v1::Explanation::Field& field = *explanation.add_key_fields();
    field.set_name(std::string(name));
    field.set_value(summarised(value));
  }
  const SharedEntry entry = cache.find(step.key(), step.inputs(), Reach::kShared).entry;
  explanation.set_cached(entry != nullptr);
  if (!entry) {
    return step.explain_miss(cache.newest_manifest(step.key(), Reach::kDisk).value_or(Manifest()),
                             explanation);
  }
  requester.grant(Grants::Kind::kArtifact, entry->id);
  explanation.set_artifact_id(to_hex(entry->id));
  step.explain_hit(entry->outcome, explanation);
}

}  // namespace kiln
