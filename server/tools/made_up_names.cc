#include "server/tools/made_up_names.h"

#include <array>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::array<std::string_view, 10> kDefaultStems = {
    "",       "default_program", "default", "program", "prog",
    "module", "source",          "unnamed", "kern",    "tmp"};
constexpr size_t kShortestHash = 12;
constexpr size_t kShortestRandomPart = 6;

bool holds_hash(std::string_view stem) {
  while (!stem.empty()) {
    const std::string_view run = stem.substr(0, stem.find_first_not_of("0123456789abcdef"));
    if (run.size() >= kShortestHash) return true;
    stem.remove_prefix(std::min(run.size() + 1, stem.size()));
  }
  return false;
}

}  // namespace

bool is_made_up_name(std::string_view name) {
  const std::string lower_name = lower(name);
  std::string_view stem = std::string_view(lower_name).substr(0, lower_name.find('.'));
  return has(kDefaultStems, stem) || stem.starts_with('<') || holds_hash(lower_name) ||
         (consume(stem, "tmp") && stem.size() >= kShortestRandomPart);
}

}  // namespace kiln
