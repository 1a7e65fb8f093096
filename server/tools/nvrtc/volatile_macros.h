#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "common/nvrtc/call.h"

namespace kiln {

// Detects uses of built-in macros whose values are not in the key, such as __TIME__. A macro counts
// as used if text outside comments could spell it: whole, or by pasting identifiers, which may be
// in different files. NVIDIA's headers are full of one-letter names, so a name that takes a piece
// from those headers counts only if it has at most three pieces.
class VolatileMacros {
 public:
  void scan(std::string_view text);
  void merge(const VolatileMacros& other);

  // Returns the macros found that the host's compiler may define under nvcc, such as __OPTIMIZE__.
  const std::set<std::string>& host_macros() const { return host_macros_; }

  // Returns whether the text may use __DATE__ or __TIME__.
  bool clock() const { return spells(0) || spells(1); }
  // Like clock(), but ignores names that could only be formed by pasting.
  bool whole_clock() const;
  // Returns whether the text uses __BASE_FILE__, whose value a precompiled header would freeze.
  bool base_file() const { return base_file_; }
  // Returns whether the text uses __INCLUDE_LEVEL__, whose value grows when the start of a source
  // is moved into a header.
  bool include_level() const { return include_level_; }
  // Returns whether the text may use __FILE__ or a similar built-in, with which code can compute
  // anything from a file's path.
  bool file_path() const { return file_path_ || spells(2); }
  // Returns whether the text uses assert, which copies the path into the output but computes
  // nothing from it.
  bool asserts() const { return asserts_; }
  // Returns whether the text starts with the licence of NVIDIA or LLVM. It is not merged.
  bool has_library_licence() const { return has_library_licence_; }

 private:
  void note(std::string_view identifier, std::string_view next);
  bool spells(size_t word) const;

  std::set<std::string> host_macros_;
  // For each of __DATE__, __TIME__ and __FILE__, one bit for each of its substrings that was seen
  // as an identifier.
  std::array<uint64_t, 3> pieces_{};
  // The same, but only for identifiers outside NVIDIA's headers that stand where they can be
  // pasted.
  std::array<uint64_t, 3> pastable_pieces_{};
  bool has_library_licence_ = false;
  bool base_file_ = false;
  bool include_level_ = false;
  bool file_path_ = false;
  bool asserts_ = false;
};

// Scans the call's source, in-memory headers, options and name expressions.
VolatileMacros volatile_macros_in(const NvrtcCall& call);

}  // namespace kiln
