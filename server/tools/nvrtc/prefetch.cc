#include "server/tools/nvrtc/prefetch.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/nvrtc/options.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

// Prefetching starts only after this many round trips, so that small compiles do without it.
constexpr int kRoundTripsBeforeGuessing = 8;
// With round trips this short, fetching headers one by one is faster than guessing wrongly.
constexpr Seconds kShortRoundTrip{0.0005};
// Within the daemon's store of headers, so that none is dropped before it is used.
constexpr uint64_t kMaxGuessedBytes = 16 * kMiB;
constexpr size_t kMaxGuessedPaths = 32768;

}  // namespace

HeaderPrefetch::HeaderPrefetch(const NvrtcCall& call, FileView& files)
    : call_(call), files_(files) {
  for (const Option& option : parse_options(call.options)) {
    if (option.is(OptionRole::kIncludePath)) folders_.push_back(option.value);
  }
}

OpenFile HeaderPrefetch::open(const std::string& path, uint64_t largest) {
  bool asks = files_.must_ask_caller(path);
  if (asks && ++round_trips_ > kRoundTripsBeforeGuessing && quickest_ > kShortRoundTrip) {
    while (!unscanned_.empty() || !source_scanned_) fetch_level(largest);
    asks = false;
  }
  const Clock::time_point start = Clock::now();
  OpenFile file = files_.open(path, largest);
  if (asks) quickest_ = std::min<Seconds>(quickest_, Clock::now() - start);
  if (file.content && met_.insert(file.facts.sha256).second)
    unscanned_.push_back({path, file.content});
  return file;
}

void HeaderPrefetch::add_searches(std::string_view path, std::string_view text,
                                  std::vector<std::vector<std::string>>& searches) {
  const std::string beside = before_base_name(path);
  for (const SourceInclude& include : includes_in(text)) {
    if (searched_.size() * (folders_.size() + 1) > kMaxGuessedPaths) return;
    const std::string name(include.name);
    if (name.starts_with('/') ||
        !searched_.insert(include.quoted ? fmt::format("{}\"{}", beside, name) : name).second)
      continue;
    std::vector<std::string>& search = searches.emplace_back();
    if (include.quoted) search.push_back(beside + name);
    for (const std::string& folder : folders_) search.push_back(absolute_in(folder, name));
  }
}

void HeaderPrefetch::fetch_level(uint64_t largest) {
  std::vector<std::vector<std::string>> searches;
  if (!std::exchange(source_scanned_, true)) add_searches(call_.name, call_.source, searches);
  for (const Read& read : std::exchange(unscanned_, {}))
    add_searches(read.path, read.content->bytes, searches);

  Manifest candidates;
  for (const std::vector<std::string>& search : searches) {
    for (const std::string& path : search) candidates.push_back({path});
  }
  const std::vector<FileFacts> facts = files_.facts(candidates);
  std::vector<std::string> found;
  size_t next = 0;
  for (const std::vector<std::string>& search : searches) {
    const size_t first = std::exchange(next, next + search.size());
    size_t at = first;
    while (at < next && facts[at].kind == v1::FileState::ABSENT) ++at;
    if (at == next || facts[at].sha256.empty() || facts[at].size > largest ||
        guessed_bytes_ + facts[at].size > kMaxGuessedBytes ||
        !met_.insert(facts[at].sha256).second) {
      continue;
    }
    guessed_bytes_ += facts[at].size;
    found.push_back(search[at - first]);
  }
  files_.fetch(found);
  for (const std::string& path : found) {
    if (const OpenFile file = files_.open(path, largest); file.content)
      unscanned_.push_back({path, file.content});
  }
}

}  // namespace kiln
