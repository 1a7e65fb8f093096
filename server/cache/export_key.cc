#include "server/cache/export_key.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/base/check.h"
#include "common/base/digest.h"
#include "common/base/text.h"
#include "server/cache/disk/sqlite.h"

namespace kiln {

fs::path ExportKey::users_file() {
  if (const std::string state = environment("XDG_STATE_HOME"); state.starts_with('/'))
    return fs::path(state) / "kiln/export.key";
  const std::string home = environment("HOME");
  return home.starts_with('/') ? fs::path(home) / ".local/state/kiln/export.key" : fs::path();
}

std::optional<ExportKey> ExportKey::read(const fs::path& file) {
  const Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & 077U) != 0 || status.st_size != kDigestBytes)
    return std::nullopt;
  return ExportKey(read_all(fd.get(), file));
}

std::optional<ExportKey> ExportKey::read_or_create(const fs::path& file) {
  std::error_code no_key;
  if (file.empty() || fs::exists(file, no_key)) return read(file);
  fs::create_directories(file.parent_path(), no_key);
  const ScopedPath partial(partial_path(file));
  const Fd fd(::open(partial.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  std::string secret(kDigestBytes, '\0');
  // Unlike a rename, a link leaves in place a key that another daemon has made meanwhile.
  if (fd && ::getentropy(secret.data(), secret.size()) == 0 &&
      ::write(fd.get(), secret.data(), secret.size()) == kDigestBytes)
    fs::create_hard_link(partial.path(), file, no_key);
  return read(file);
}

std::string ExportKey::sign(std::string_view sealed_bytes) const {
  std::string signature(kDigestBytes, '\0');
  const unsigned char* made =
      HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
           reinterpret_cast<const unsigned char*>(sealed_bytes.data()), sealed_bytes.size(),
           reinterpret_cast<unsigned char*>(signature.data()), nullptr);
  KILN_CHECK(made != nullptr);
  return signature;
}

bool ExportKey::verify(std::string_view sealed_bytes, std::string_view signature) const {
  return signature.size() == kDigestBytes &&
         CRYPTO_memcmp(sign(sealed_bytes).data(), signature.data(), kDigestBytes) == 0;
}

void write_signatures(const fs::path& export_file, const Signatures& signatures) {
  sql::Connection database(export_file, sql::Connection::Mode::kReadWrite);
  database.transaction([&] {
    // The name has the format's version. The table is there already if the cache began as an
    // export.
    database.script(
        "DROP TABLE IF EXISTS signatures_1;"
        "CREATE TABLE signatures_1 (id BLOB PRIMARY KEY, hmac_sha256 BLOB NOT NULL)");
    for (const auto& [id, signature] : signatures)
      database.run("INSERT INTO signatures_1 VALUES (?, ?)", id, signature);
  });
}

Signatures read_signatures(const fs::path& export_file) {
  sql::Connection database(export_file, sql::Connection::Mode::kImmutable);
  Signatures signatures;
  if (database.run("SELECT count(*) FROM sqlite_master WHERE name = 'signatures_1'") == 0)
    return signatures;
  for (sql::Rows rows = database.query("SELECT id, hmac_sha256 FROM signatures_1"); rows.next();)
    signatures[rows.bytes(0)] = rows.bytes(1);
  return signatures;
}

}  // namespace kiln
