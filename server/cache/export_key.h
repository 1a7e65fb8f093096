// The secret key that signs a user's exports. Caller-made entries can hold host code, and an export
// may come from a stranger. So a per-user daemon signs the caller-made entries of its exports with
// its user's key, and an import trusts the entries whose signatures are valid. The signatures are
// in a separate table of the export, which other readers ignore.
#pragma once

#include <map>

#include "common/base/files.h"

namespace kiln {

class ExportKey {
 public:
  // Returns the path of the user's key file, or an empty path if the user has no home folder. The
  // file is outside the cache's folder, since an export is most needed after the cache is gone.
  static fs::path users_file();

  // Both return nothing if they cannot get a key from a file that only this user can read.
  static std::optional<ExportKey> read(const fs::path& file);
  static std::optional<ExportKey> read_or_create(const fs::path& file);

  // The sealed bytes name each chunk by its digest, so the signature covers the whole entry.
  std::string sign(std::string_view sealed_bytes) const;
  bool verify(std::string_view sealed_bytes, std::string_view signature) const;

 private:
  explicit ExportKey(std::string secret) : secret_(std::move(secret)) {}

  std::string secret_;
};

// Maps an entry's id to its signature.
using Signatures = std::map<std::string, std::string>;

// Both throw sql::Error.
void write_signatures(const fs::path& export_file, const Signatures& signatures);
Signatures read_signatures(const fs::path& export_file);

}  // namespace kiln
