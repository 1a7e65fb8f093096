// SHA-256, which Kiln uses for all keys, checksums and digests of headers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

constexpr size_t kDigestBytes = 32;

// Returns the 32 raw bytes.
std::string sha256(std::string_view data);
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view hex);

// Computes the same digest as sha256(), for data that arrives in pieces.
class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  // Storage for OpenSSL's SHA256_CTX, so that this header need not include OpenSSL's.
  alignas(8) std::array<unsigned char, 112> state_{};
};

// Hashes a sequence of tagged fields. Each tag and value is prefixed with its length, so that
// different sequences never produce the same input to the hash.
class Hasher {
 public:
  Hasher& add(std::string_view tag, std::string_view value);
  std::string finish() { return digest_.finish(); }

 private:
  void add_sized(std::string_view bytes);

  Sha256 digest_;
};

}  // namespace kiln
