// SHA-256, the one hash behind keys, checksums and header contents.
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

// Gives what sha256 would, for data that comes in pieces.
class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  // OpenSSL's SHA256_CTX, whose header stays out of this one.
  alignas(8) std::array<unsigned char, 112> state_{};
};

// Hashes tagged, length-prefixed fields, so that no two sequences of fields give one stream.
class Hasher {
 public:
  Hasher& add(std::string_view tag, std::string_view value);
  std::string finish() { return digest_.finish(); }

 private:
  void add_sized(std::string_view bytes);

  Sha256 digest_;
};

}  // namespace kiln
