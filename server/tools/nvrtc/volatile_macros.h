#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "common/nvrtc/call.h"

namespace kiln {

// Built-in macros whose value is not in the key, as far as text outside comments could spell
// them: whole, or by pasting up to three identifiers, which may be in different files.
class VolatileMacros {
 public:
  void scan(std::string_view text);
  void merge(const VolatileMacros& other);

  // Those that the host's compiler may define under nvcc, such as __OPTIMIZE__.
  const std::set<std::string>& host_macros() const { return host_macros_; }

  // __DATE__ or __TIME__.
  bool clock() const { return spells(0) || spells(1); }
  // The same, but not in pieces.
  bool whole_clock() const;
  // __BASE_FILE__, which a precompiled header would freeze.
  bool base_file() const { return base_file_; }
  // __INCLUDE_LEVEL__, which grows where the start of a source is read as a header.
  bool include_level() const { return include_level_; }
  // __FILE__ or its kin, with which code can compute anything from a file's path.
  bool file_path() const { return file_path_ || spells(2); }
  // A call of assert, which gives the path to the output but computes nothing from it.
  bool asserts() const { return asserts_; }

 private:
  void note(std::string_view identifier, std::string_view next);
  bool spells(size_t word) const;

  std::set<std::string> host_macros_;
  // For each word, a bit for each of its substrings that was seen.
  std::array<uint64_t, 3> pieces_{};
  bool base_file_ = false;
  bool include_level_ = false;
  bool file_path_ = false;
  bool asserts_ = false;
};

// Those of the source, the in-memory headers, the options and the name expressions.
VolatileMacros volatile_macros_in(const NvrtcCall& call);

}  // namespace kiln
