// Caller-made entries can hold host code, and an export may be a stranger's. So a per-user daemon
// signs the caller-made entries of its exports with a secret key of its user's, and an import
// trusts those whose signatures hold. The signatures are a table of their own in the export, which
// other readers ignore.
#pragma once

#include <map>

#include "common/base/files.h"

namespace kiln {

class ExportKey {
 public:
  // It lies apart from the cache, since an export is most needed once the cache is gone. Empty if
  // the user has no home folder.
  static fs::path users_file();

  // Both return nothing if there is no key to be had that only this user can read.
  static std::optional<ExportKey> read(const fs::path& file);
  static std::optional<ExportKey> read_or_create(const fs::path& file);

  // The sealed bytes name each chunk by its digest, so the signature covers the whole entry.
  std::string sign(std::string_view sealed_bytes) const;
  bool verify(std::string_view sealed_bytes, std::string_view signature) const;

 private:
  explicit ExportKey(std::string secret) : secret_(std::move(secret)) {}

  std::string secret_;
};

// By the entry's id.
using Signatures = std::map<std::string, std::string>;

// Both throw sql::Error.
void write_signatures(const fs::path& export_file, const Signatures& signatures);
Signatures read_signatures(const fs::path& export_file);

}  // namespace kiln
