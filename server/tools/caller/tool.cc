#include "server/tools/caller/tool.h"

#include "common/base/text.h"
#include "kiln/errors.h"

namespace kiln {
namespace {

constexpr size_t kMaxToolNameBytes = 32;

bool is_tool_name(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_allowed = [&](char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kMaxToolNameBytes && is_letter(name[0]) &&
         std::ranges::all_of(name, is_allowed);
}

}  // namespace

ToolCounters& CallerTools::counters_of(std::string_view name, size_t max_counted) {
  const MutexLock lock(mutex_);
  if (const auto found = counters_.find(name); found != counters_.end()) return found->second;
  return counters_[std::string(counters_.size() < max_counted ? name : kOtherTools)];
}

std::map<std::string, ToolCounters*> CallerTools::counters() {
  std::map<std::string, ToolCounters*> by_name;
  const MutexLock lock(mutex_);
  for (auto& [name, counters] : counters_) by_name[name] = &counters;
  return by_name;
}

CallerTool::CallerTool(CallerTools& tools, std::string name)
    : tools_(tools), name_(std::move(name)) {
  if (is_tool_name(name_)) return;
  throw ServiceError(
      StatusCode::kInvalidArgument,
      fmt::format("'{}' is not a tool's name, which is a lower-case letter and up to "
                  "31 more of those, digits, '_' and '-'",
                  printable(shortened(name_, 2 * kMaxToolNameBytes))));
}

}  // namespace kiln
