#include "server/inputs/look_up_recorder.h"

#include "common/base/check.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "server/inputs/path_map.h"

namespace kiln {
namespace {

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

void LookUpRecorder::inherit(const Manifest& manifest, const std::vector<FileFacts>& facts) {
  KILN_CHECK(manifest_.empty() && facts.size() == manifest.size());
  for (size_t i = 0; i < manifest.size(); ++i) record(manifest[i].path, facts[i]);
  consistent_ = consistent_ && manifest_ == manifest;
  inherited_ = manifest_.size();
}

ServedFile LookUpRecorder::serve(const std::string& path, bool opening) {
  // NVRTC compares the folders of files that share a name. Each spelling is a folder of its own
  // here, which leaves the question to the files' inodes.
  if (folders_.contains(path)) return {nullptr, std::hash<std::string>()(path), true};
  OpenFile file = open_(path, limits_.header_bytes);
  if (!file.facts.is_known()) {
    // NVRTC examines folders and source names too, but opens every header that it looks for.
    if (opening) refuse_file(file.refused_path, file.facts.kind);
    return {};
  }
  // The limits count the bytes that came, since a caller could report a smaller size.
  if (file.content) file.facts.size = file.content->bytes.size();
  const LookUp& look_up = record(path, file.facts);
  if (!file.content) return {};
  return {std::move(file.content), std::hash<std::string>()(manifest_[look_up.first_seen].path),
          false, look_up.modified};
}

const LookUp& LookUpRecorder::record(const std::string& path, const FileFacts& facts) {
  const auto [known, is_new] = by_path_.try_emplace(path, manifest_.size());
  if (!is_new) {
    consistent_ = consistent_ && manifest_[known->second].sha256 == facts.sha256;
    return manifest_[known->second];
  }
  LookUp look_up{path, facts.sha256, 0, facts.modified};
  if (!facts.sha256.empty()) {
    look_up.first_seen = by_identity_.try_emplace(facts.identity, manifest_.size()).first->second;
    check_limit("the size of a header", facts.size, limits_.header_bytes, "--max-header-size");
    bytes_ += facts.size;
    folders_.emplace(folder_of(path));
    met_inherited_alias_ = met_inherited_alias_ || look_up.first_seen < inherited_;
  }
  // Each header may be looked for in many folders first.
  constexpr uint64_t kLookUpsPerHeader = 16;
  check_limit("the headers' size", bytes_, limits_.header_bytes, "--max-header-size");
  check_limit("the number of headers",
              std::max<uint64_t>(by_identity_.size(), manifest_.size() / kLookUpsPerHeader),
              limits_.headers, "--max-headers");
  return manifest_.emplace_back(std::move(look_up));
}

}  // namespace kiln
