#include "server/compile/file_view.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/compile/stand_ins.h"

namespace kiln {
namespace {

std::string lexically_normal(const std::string& path) { return fs::path(path).lexically_normal(); }

FileFacts facts_of_text(const std::string& text) {
  return {v1::FileState::PRESENT, sha256(text), text.size(), reinterpret_cast<uintptr_t>(&text)};
}

// A request must not learn whether the daemon has a file outside its toolchain. Identities are
// kept apart so that a manifest is the same whether or not the two share a machine.
void as_toolchain_file(FileFacts& facts) {
  if (facts.kind == v1::FileState::OUTSIDE_ROOTS) facts = {};
  facts.identity = ~facts.identity;
}

[[noreturn]] void refuse_file(const std::string& path, v1::FileState::Kind kind) {
  const bool outside = kind == v1::FileState::OUTSIDE_ROOTS;
  v1::Error error =
      outside ? make_error(v1::HEADER_OUTSIDE_ROOTS,
                           fmt::format("the compiler looked for {}, which is outside the roots "
                                       "that files may be sent from",
                                       path))
              : make_error(v1::HEADER_NOT_FOUND, path + " is there, but cannot be read");
  error.add_names(valid_utf8(path));
  if (outside) {
    add_fix(error,
            "add its folder as a root (--root); a dot-file, or the target of a link, "
            "needs a root of its own");
  }
  throw Refusal(error);
}

}  // namespace

const std::string* FileView::own_text(const PathMap::Place& place) {
  if (place.owner == FileOwner::kStandIn) return find_stand_in(place.path.substr(1));
  const NvrtcCall& call = plan_.call;
  if (place.owner != FileOwner::kCaller || plan_.strict || call.header_names.empty())
    return nullptr;
  if (overlay_.empty()) {
    for (size_t i = 0; i < call.header_names.size(); ++i) {
      overlay_.emplace(lexically_normal(absolute_in(plan_.paths.anchor, call.header_names[i])),
                       &call.header_texts[i]);
    }
  }
  const auto found = overlay_.find(lexically_normal(place.path));
  return found == overlay_.end() ? nullptr : found->second;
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
    PathMap::Place place = plan_.paths.resolve(manifest[i].path);
    if (const std::string* text = own_text(place)) {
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
      if (batch.disk == &toolchain_) as_toolchain_file(found);
      facts[*position++] = std::move(found);
    }
  }
  return facts;
}

std::vector<size_t> FileView::changes(const Manifest& manifest) {
  const std::vector<FileFacts> now = facts(manifest);
  std::unordered_map<uint64_t, size_t> first_seen(manifest.size());
  std::vector<size_t> changed;
  for (size_t i = 0; i < manifest.size(); ++i) {
    const bool same =
        now[i].kind == v1::FileState::PRESENT
            ? first_seen.try_emplace(now[i].identity, i).first->second == manifest[i].first_seen &&
                  now[i].sha256 == manifest[i].sha256
            : now[i].kind == v1::FileState::ABSENT && manifest[i].sha256.empty();
    if (!same) changed.push_back(i);
  }
  return changed;
}

OpenFile FileView::open(const std::string& seen, uint64_t largest) {
  const PathMap::Place place = plan_.paths.resolve(seen);
  if (const std::string* text = own_text(place)) {
    const FileFacts facts = facts_of_text(*text);
    const std::shared_ptr<const Blob> known = blobs_.find(facts.sha256);
    return {facts, known ? known : blobs_.put(facts.sha256, *text)};
  }
  KnownFiles* disk = disk_of(place);
  OpenFile file = disk ? disk->open(place.path, largest) : OpenFile{};
  if (disk == &toolchain_) as_toolchain_file(file.facts);
  if (file.facts.kind != v1::FileState::PRESENT && file.facts.kind != v1::FileState::ABSENT) {
    refuse_file(lexically_normal(place.path), file.facts.kind);
  }
  return file;
}

}  // namespace kiln
