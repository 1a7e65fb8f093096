#include "common/base/digest.h"

// The EVP interface loads providers at first use and locks on each hash, which the CLI's start
// and the hit path would both pay for.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <absl/strings/escaping.h>
#include <endian.h>
#include <openssl/sha.h>

#include "common/base/text.h"

namespace kiln {
namespace {

template <size_t Size>
SHA256_CTX* sha_context(std::array<unsigned char, Size>& state) {
  static_assert(Size >= sizeof(SHA256_CTX));
  return reinterpret_cast<SHA256_CTX*>(state.data());
}

}  // namespace

Sha256::Sha256() { SHA256_Init(sha_context(state_)); }

void Sha256::update(std::string_view bytes) {
  SHA256_Update(sha_context(state_), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::string digest(kDigestBytes, '\0');
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), sha_context(state_));
  return digest;
}

std::string sha256(std::string_view data) {
  Sha256 digest;
  digest.update(data);
  return digest.finish();
}

std::string to_hex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::optional<std::string> from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    const std::optional<uint64_t> byte = parse_unsigned(hex.substr(i, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

Hasher& Hasher::add(std::string_view tag, std::string_view value) {
  add_sized(tag);
  add_sized(value);
  return *this;
}

void Hasher::add_sized(std::string_view bytes) {
  const uint64_t size = htole64(bytes.size());
  digest_.update({reinterpret_cast<const char*>(&size), sizeof size});
  digest_.update(bytes);
}

}  // namespace kiln
