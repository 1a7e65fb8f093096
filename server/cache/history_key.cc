#include "server/cache/history_key.h"

namespace kiln {

std::string history_key(std::string_view tool, std::string_view name, bool caller_made) {
  const std::string_view mark = caller_made ? kCallerHistoryMark : kHistoryMark;
  return key_of({{"history format", "1"}, {"tool", tool}, {"name", name}})
      .replace(kCallerMarkAt, mark.size(), mark);
}

Manifest history_manifest(const Entry& entry) {
  return {{.sha256 = entry.id, .modified = entry.outcome.made_at}};
}

const std::string& history_id_of(const Entry& entry) {
  return entry.history_id.get([&] {
    const Outcome& outcome = entry.outcome;
    if (outcome.tool.empty() || is_history(entry.id)) return std::string();
    const std::string key =
        history_key(outcome.tool, outcome.name_in_history(), is_caller_made(entry.id));
    return possible_ids(key, history_manifest(entry)).front();
  });
}

}  // namespace kiln
