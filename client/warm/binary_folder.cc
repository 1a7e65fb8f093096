#include "client/warm/binary_folder.h"

#include "client/warm/groups.h"
#include "common/base/digest.h"
#include "common/base/json.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

constexpr uint32_t kIndexFormat = 1;

std::string file_name_of(const std::string& variant, const v1::Artifact& artifact) {
  constexpr size_t kMaxStemLength = 120;
  std::string stem = variant.substr(0, kMaxStemLength);
  std::ranges::replace_if(
      stem, [](char c) { return !is_identifier_char(c); }, '_');
  // The artifact's id tells apart variants whose names have the same stem.
  return fmt::format("{}.{}.{}.{}", stem, artifact.kind() == v1::FATBIN ? "all" : artifact.target(),
                     to_hex(sha256(artifact.id()).substr(0, 4)),
                     replace_all(lower(v1::OutputKind_Name(artifact.kind())), "_", ""));
}

reports::Index::Binary save_artifact(const fs::path& folder, const WarmItem& item,
                                     const v1::Artifact& artifact) {
  reports::Index::Binary listed;
  listed.set_variant(valid_utf8(item.name));
  listed.mutable_values()->insert(item.values.begin(), item.values.end());
  listed.set_sha256(to_hex(sha256(artifact.binary())));
  listed.set_file(item.binary.empty() ? file_name_of(item.name, artifact)
                                      : listed.sha256().substr(0, 8) + "." +
                                            valid_utf8(item.binary.filename().native()));
  (*listed.mutable_artifact() = artifact).clear_binary();
  write_file(folder / listed.file(), artifact.binary());
  return listed;
}

}  // namespace

SavedBinaries save_binaries(const fs::path& folder, const WarmItem& item,
                            v1::CompileResponse& response) {
  SavedBinaries saved;
  const bool packed = response.fatbin().has_artifact();
  for (v1::TargetResult& result : *response.mutable_results()) {
    const std::vector<v1::Device> gpus = gpus_that_fit(result);
    if (!gpus.empty() && (packed || !result.artifact().binary().empty())) {
      if (!packed || saved.empty())
        saved.push_back(
            save_artifact(folder, item, (packed ? response.fatbin() : result).artifact()));
      for (const v1::Device& gpu : gpus) saved.back().add_fits(gpu.name());
      saved.back().mutable_verdicts()->MergeFrom(result.verdicts());
    }
    if (result.has_artifact()) result.mutable_artifact()->clear_binary();
    if (result.has_raw()) result.mutable_raw()->clear_ptx();
  }
  if (packed) response.mutable_fatbin()->mutable_artifact()->clear_binary();
  return saved;
}

int write_index(const fs::path& folder, const std::vector<SavedBinaries>& by_item) {
  reports::Index index;
  index.set_format(kIndexFormat);
  for (const SavedBinaries& saved : by_item)
    index.mutable_binaries()->Add(saved.begin(), saved.end());
  write_file(folder / "index.json", to_json(index, true));
  return index.binaries_size();
}

}  // namespace kiln::cli
