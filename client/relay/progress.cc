#include "client/relay/progress.h"

#include "common/base/text.h"

namespace kiln::cli {
namespace {

// Shorter work is most likely a hit.
constexpr Seconds kMinWork{0.05};
constexpr Seconds kMaxPause{1.5};
constexpr Seconds kFirstLineAfter{2};
constexpr Seconds kMaxTimeBetweenLines{30};

}  // namespace

void Progress::begin(const void* call, std::string activity, Clock::time_point now) {
  const MutexLock lock(mutex_);
  running_.try_emplace(call, Work{"", now}).first->second.activity = std::move(activity);
}

void Progress::end(const void* call) {
  const MutexLock lock(mutex_);
  running_.erase(call);
}

std::optional<std::string> Progress::next_line(Clock::time_point now) {
  const MutexLock lock(mutex_);
  if (stretch_ && now - stretch_->last_busy > kMaxPause) stretch_.reset();
  const Work* oldest = nullptr;
  for (const auto& [call, work] : running_) {
    if (oldest == nullptr || work.start < oldest->start) oldest = &work;
  }
  if (oldest == nullptr || now - oldest->start < kMinWork) return std::nullopt;
  if (!stretch_) stretch_ = {oldest->start, now, kFirstLineAfter};
  stretch_->last_busy = now;

  const Seconds elapsed = now - stretch_->start;
  if (elapsed < stretch_->next_line_after) return std::nullopt;
  stretch_->next_line_after = elapsed + std::min(1.5 * elapsed, kMaxTimeBetweenLines);
  const std::string others =
      running_.size() > 1 ? fmt::format(", with {} more under way", running_.size() - 1) : "";
  return fmt::format("kiln: [{:.0f} s] {}{}", elapsed.count(), printable(oldest->activity), others);
}

}  // namespace kiln::cli
