#include "client/check/library_pairs.h"

#include <functional>
#include <map>

#include "client/check/stable_names.h"
#include "common/base/text.h"

namespace kiln::checking {
namespace {

size_t depth_of(std::string_view path) { return split(path, '/').size(); }

std::vector<std::string> last_parts(std::string_view path, size_t count) {
  const std::vector<std::string_view> parts = split(path, '/');
  return {parts.end() - static_cast<ptrdiff_t>(std::min(count, parts.size())), parts.end()};
}

size_t depth_within(const Repeated<std::string>& roots, std::string_view path) {
  for (const std::string& root : roots) {
    const std::string folder = valid_utf8(root.ends_with('/') ? root : root + "/");
    if (path.starts_with(folder)) return depth_of(path.substr(folder.size()));
  }
  return 1;
}

class LibraryPairs {
 public:
  using Key = std::vector<std::string>;

  LibraryPairs(const std::vector<LibraryOutline>& older, const std::vector<LibraryOutline>& newer)
      : older_(older), newer_(newer), pairs_(older.size()), taken_(newer.size()) {}

  // Pairs the unpaired libraries that have equal keys. If several libraries of one build share a
  // key, they are left for a later pass, unless `in_order` is set. With `in_order`, libraries that
  // have kernels are paired in the order in which they are listed.
  void pair_by(const std::function<Key(const LibraryOutline&)>& key_of, bool in_order) {
    std::map<Key, std::pair<std::vector<size_t>, std::vector<size_t>>> groups;
    for (size_t index = 0; index < older_.size(); ++index) {
      if (!pairs_[index]) groups[key_of(older_[index])].first.push_back(index);
    }
    if (groups.empty()) return;
    for (size_t index = 0; index < newer_.size(); ++index) {
      if (!taken_[index] && (!in_order || newer_[index].has_kernels))
        groups[key_of(newer_[index])].second.push_back(index);
    }
    for (const auto& [key, group] : groups) {
      const auto& [from, to] = group;
      if (!in_order && (from.size() > 1 || to.size() > 1)) continue;
      for (size_t at = 0; at < std::min(from.size(), to.size()); ++at) {
        pairs_[from[at]] = to[at];
        taken_[to[at]] = true;
      }
    }
  }

  const std::vector<std::optional<size_t>>& pairs() const { return pairs_; }

 private:
  const std::vector<LibraryOutline>& older_;
  const std::vector<LibraryOutline>& newer_;
  std::vector<std::optional<size_t>> pairs_;
  std::vector<bool> taken_;
};

}  // namespace

std::vector<std::string> paths_within(const Repeated<std::string>& roots,
                                      const std::vector<std::string>& paths) {
  std::vector<size_t> depths(paths.size());
  std::ranges::transform(paths, depths.begin(),
                         [&](const std::string& path) { return depth_within(roots, path); });
  std::vector<std::string> names(paths.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    std::map<std::string, int> uses;
    for (size_t index = 0; index < paths.size(); ++index)
      ++uses[names[index] = join(last_parts(paths[index], depths[index]), "/")];
    for (size_t index = 0; index < paths.size(); ++index) {
      if (uses[names[index]] == 1 || depths[index] >= depth_of(paths[index])) continue;
      ++depths[index];
      has_grown = true;
    }
  }
  return names;
}

std::vector<std::optional<size_t>> pair_libraries(const std::vector<LibraryOutline>& older,
                                                  const std::vector<LibraryOutline>& newer) {
  using Key = LibraryPairs::Key;
  // A path in an archive may be of any depth, and each level takes a pass.
  constexpr size_t kMaxDepth = 16;
  size_t deepest = 0;
  for (const LibraryOutline& library : older) deepest = std::max(deepest, depth_of(library.path));

  LibraryPairs pairs(older, newer);
  for (size_t depth = std::min(deepest, kMaxDepth); depth > 0; --depth) {
    pairs.pair_by([&](const LibraryOutline& each) { return last_parts(each.path, depth); }, false);
    pairs.pair_by(
        [&](const LibraryOutline& each) {
          Key parts = last_parts(each.path, depth);
          std::ranges::transform(parts, parts.begin(), library_name);
          return parts;
        },
        false);
  }
  // Triton's cache has files of one name, in folders whose names change with each release.
  pairs.pair_by(
      [](const LibraryOutline& each) {
        return Key{library_name(each.path), join(each.families, "\n")};
      },
      true);
  pairs.pair_by([](const LibraryOutline& each) { return Key{library_name(each.path)}; }, true);

  if (older.size() == 1 && std::ranges::count_if(newer, &LibraryOutline::has_kernels) == 1) {
    const LibraryOutline& only = *std::ranges::find_if(newer, &LibraryOutline::has_kernels);
    const auto is_kept = [&](const std::string& family) { return only.families.contains(family); };
    if (std::ranges::any_of(older[0].families, is_kept))
      pairs.pair_by([](const LibraryOutline&) { return Key{}; }, true);
  }
  return pairs.pairs();
}

}  // namespace kiln::checking
