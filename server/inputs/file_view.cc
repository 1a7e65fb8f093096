#include "server/inputs/file_view.h"

#include <memory_resource>

#include "common/base/digest.h"
#include "common/base/files.h"

namespace kiln {
namespace {

FileFacts facts_of_text(const std::string& text) {
  return {v1::FileState::PRESENT, sha256(text), text.size(), reinterpret_cast<uintptr_t>(&text)};
}

Manifest first_look_ups(const Manifest& manifest, size_t count) {
  return {manifest.begin(),
          manifest.begin() + static_cast<ptrdiff_t>(std::min(count, manifest.size()))};
}

}  // namespace

void FileView::restrict(FileFacts& facts, std::string_view seen, const KnownFiles* disk) const {
  if (!layout_.keeps_time(seen)) facts.modified = 0;
  if (disk != &toolchain_) return;
  // A request must not learn whether the daemon has a file outside its toolchain.
  if (facts.kind == v1::FileState::OUTSIDE_ROOTS) facts = {};
  // Kept apart, so that a manifest is the same whether or not the two share a machine.
  facts.identity = ~facts.identity;
}

KnownFiles* FileView::disk_of(const PathMap::Place& place) {
  if (place.owner == FileOwner::kToolchain) return &toolchain_;
  return place.owner == FileOwner::kCaller && !place.path.starts_with(kNowhere) ? &caller_
                                                                                : nullptr;
}

std::vector<FileFacts> FileView::facts(const Manifest& manifest) {
  struct Batch {
    KnownFiles* disk;
    std::vector<std::string> paths;
    std::vector<size_t> positions;
  };
  Batch batches[] = {{&caller_}, {&toolchain_}};
  std::vector<FileFacts> facts(manifest.size());
  for (size_t i = 0; i < manifest.size(); ++i) {
    PathMap::Place place = layout_.paths.resolve(manifest[i].path);
    if (const std::string* text = layout_.overlay(place)) {
      facts[i] = facts_of_text(*text);
    } else if (const KnownFiles* disk = disk_of(place)) {
      Batch& batch = batches[disk == &caller_ ? 0 : 1];
      batch.paths.push_back(std::move(place.path));
      batch.positions.push_back(i);
    }
  }
  for (const Batch& batch : batches) {
    auto position = batch.positions.begin();
    for (FileFacts& found : batch.disk->facts(batch.paths)) {
      restrict(found, manifest[*position].path, batch.disk);
      facts[*position++] = std::move(found);
    }
  }
  return facts;
}

size_t FileView::first_unproven(const Manifest& manifest) {
  if (requester().is_admin()) return manifest.size();
  for (size_t i = 0; i < manifest.size(); ++i) {
    const LookUp& look_up = manifest[i];
    if (look_up.sha256.empty() || caller_.is_proven(look_up.sha256)) continue;
    const PathMap::Place place = layout_.paths.resolve(look_up.path);
    if (disk_of(place) != &caller_ || layout_.overlay(place) != nullptr) continue;
    if (read_for_proof_) read_for_proof_(look_up.path);
    if (!caller_.is_proven(look_up.sha256)) return i;
  }
  return manifest.size();
}

std::vector<size_t> FileView::changes(const Manifest& manifest) {
  const size_t unproven = first_unproven(manifest);
  if (unproven == manifest.size()) return differences(manifest);
  std::vector<size_t> changed = differences(first_look_ups(manifest, unproven));
  changed.push_back(unproven);
  return changed;
}

std::vector<size_t> FileView::differences(const Manifest& manifest) {
  const std::vector<FileFacts> now = facts(manifest);
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<uint64_t, size_t> first_seen(manifest.size(), &memory);
  std::vector<size_t> changed;
  for (size_t i = 0; i < manifest.size(); ++i) {
    const bool same =
        now[i].kind == v1::FileState::PRESENT
            ? first_seen.try_emplace(now[i].identity, i).first->second == manifest[i].first_seen &&
                  now[i].sha256 == manifest[i].sha256 && now[i].modified == manifest[i].modified
            : now[i].kind == v1::FileState::ABSENT && manifest[i].sha256.empty();
    if (!same) changed.push_back(i);
  }
  return changed;
}

bool FileView::matches(const Manifest& manifest) {
  const auto is_toolchains = [&](const LookUp& look_up) {
    const Mount* mount = layout_.paths.mount_of(look_up.path);
    return mount != nullptr && mount->owner == FileOwner::kToolchain;
  };
  if (off_disk_ && std::ranges::any_of(manifest, is_toolchains)) return false;
  return manifest.empty() || changes(manifest).empty();
}

Manifest FileView::refreshed(const Manifest& earlier) {
  Manifest manifest = earlier;
  // The look-ups that the caller may not be asked about are guessed to end as they did.
  const std::vector<FileFacts> now = facts(first_look_ups(earlier, first_unproven(earlier) + 1));
  std::unordered_map<uint64_t, uint32_t> first_seen;
  for (uint32_t i = 0; i < now.size(); ++i) {
    manifest[i].sha256 = now[i].sha256;
    manifest[i].modified = now[i].modified;
    manifest[i].first_seen =
        now[i].sha256.empty() ? 0 : first_seen.try_emplace(now[i].identity, i).first->second;
  }
  return manifest;
}

bool FileView::must_ask_caller(const std::string& seen) {
  const PathMap::Place place = layout_.paths.resolve(seen);
  return disk_of(place) == &caller_ && layout_.overlay(place) == nullptr &&
         !caller_.can_open(place.path);
}

void FileView::fetch(const std::vector<std::string>& seen) {
  std::vector<std::string> paths;
  for (const std::string& each : seen) {
    if (must_ask_caller(each)) paths.push_back(layout_.paths.resolve(each).path);
  }
  caller_.fetch(paths);
}

OpenFile FileView::open(const std::string& seen, uint64_t largest) {
  const PathMap::Place place = layout_.paths.resolve(seen);
  if (const std::string* text = layout_.overlay(place)) {
    const FileFacts facts = facts_of_text(*text);
    const std::shared_ptr<const FileContent> known = contents_.find(facts.sha256);
    return {facts, known ? known : contents_.put(facts.sha256, *text)};
  }
  KnownFiles* disk = disk_of(place);
  reached_caller_ = reached_caller_ || disk == &caller_;
  if (disk == &caller_ && !caller_.knows(place.path)) {
    // One round trip for the whole search, rather than one for each folder.
    std::vector<std::string> search = layout_.paths.later_in_search(seen);
    std::erase_if(search, [](const std::string& path) { return path.starts_with(kNowhere); });
    search.insert(search.begin(), place.path);
    caller_.facts(search);
  }
  OpenFile file = disk ? disk->open(place.path, largest) : OpenFile{};
  restrict(file.facts, seen, disk);
  if (!file.facts.is_known()) file.refused_path = fs::path(place.path).lexically_normal();
  return file;
}

}  // namespace kiln
