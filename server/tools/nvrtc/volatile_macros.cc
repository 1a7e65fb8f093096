#include "server/tools/nvrtc/volatile_macros.h"

#include "common/base/text.h"
#include "server/tools/nvrtc/host_options.h"
#include "server/tools/nvrtc/source_scan.h"

namespace kiln {
namespace {

constexpr std::string_view kPastedMacros[] = {"__DATE__", "__TIME__", "__FILE__"};
constexpr size_t kPastedMacroLength = 8;

uint64_t piece_bit(size_t begin, size_t end) {
  return uint64_t{1} << (begin * kPastedMacroLength + end - 1);
}

// An identifier is pasted to what follows it only before ##, or at the end of a macro's argument or
// body. `next` is the text after the identifier. A comment might hide any of these.
bool can_be_pasted_to_next(std::string_view next) {
  const size_t at = next.find_first_not_of(" \t");
  return at == std::string_view::npos || contains(",)#%/\r\n", next.substr(at, 1));
}

size_t past_raw_string(std::string_view text, size_t quote) {
  constexpr size_t kLongestDelimiter = 16;
  const auto delimiter = between(text.substr(quote, kLongestDelimiter + 2), "\"", "(");
  return delimiter ? past(text, fmt::format("){}\"", *delimiter), quote) : quote;
}

}  // namespace

VolatileMacros volatile_macros_in(const NvrtcCall& call) {
  VolatileMacros volatile_macros;
  volatile_macros.scan(call.source);
  for (const auto* texts : {&call.header_texts, &call.options, &call.name_expressions}) {
    for (const std::string& text : *texts) volatile_macros.scan(text);
  }
  return volatile_macros;
}

void VolatileMacros::scan(std::string_view text) {
  constexpr size_t kLicenceBytes = 1024;
  const bool is_nvidias = contains(text.substr(0, kLicenceBytes), "NVIDIA C");
  has_library_licence_ = is_nvidias || contains(text.substr(0, kLicenceBytes), "LLVM Project");
  std::string spliced;
  if (contains(text, "\\\n") || contains(text, "\\\r\n")) {
    text = spliced = replace_all(replace_all(text, "\\\r\n", ""), "\\\n", "");
  }
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (is_identifier_char(c)) {
      const std::string_view word = leading_identifier(text.substr(at));
      if (is_host_macro(word, is_nvidias)) host_macros_.emplace(word);
      at += word.size();
      note(word, text.substr(at));
      const std::string_view next = text.substr(at, 1);
      if (next == "\"" && has(std::array{"R", "LR", "uR", "UR", "u8R"}, word)) {
        at = past_raw_string(text, at);
      } else if (next == "'" &&
                 (is_digit(c) || (at > word.size() && text[at - word.size() - 1] == '\''))) {
        // A digit separator.
        ++at;
      }
    } else if (c == '"' || c == '\'') {
      at = past_literal(text, at);
    } else {
      at = c == '/' ? std::max(past_comment(text, at), at + 1) : at + 1;
    }
  }
}

void VolatileMacros::note(std::string_view identifier, std::string_view next) {
  constexpr std::string_view kPathWords[] = {"__BASE_FILE__", "__builtin_FILE",
                                             "_CCCL_BUILTIN_FILE", "source_location",
                                             "__builtin_source_location"};
  if (has(kPathWords, identifier)) file_path_ = true;
  // The others turn on the assertions of NVIDIA's headers.
  if ((identifier == "assert" && !next.starts_with(".h")) || identifier == "_CG_DEBUG" ||
      identifier.ends_with("_ASSERTIONS")) {
    asserts_ = true;
  }
  if (identifier == "__BASE_FILE__") base_file_ = true;
  if (identifier == "__INCLUDE_LEVEL__") include_level_ = true;
  if (identifier.size() > kPastedMacroLength || identifier[0] >= 'a') return;
  for (size_t word = 0; word < pieces_.size(); ++word) {
    const std::string_view macro = kPastedMacros[word];
    for (size_t at = 0; (at = macro.find(identifier, at)) != std::string_view::npos; ++at) {
      const size_t end = at + identifier.size();
      pieces_[word] |= piece_bit(at, end);
      if (!has_library_licence_ && (end == kPastedMacroLength || can_be_pasted_to_next(next)))
        pastable_pieces_[word] |= piece_bit(at, end);
    }
  }
}

void VolatileMacros::merge(const VolatileMacros& other) {
  host_macros_.insert(other.host_macros_.begin(), other.host_macros_.end());
  for (size_t word = 0; word < pieces_.size(); ++word) {
    pieces_[word] |= other.pieces_[word];
    pastable_pieces_[word] |= other.pastable_pieces_[word];
  }
  base_file_ = base_file_ || other.base_file_;
  include_level_ = include_level_ || other.include_level_;
  file_path_ = file_path_ || other.file_path_;
  asserts_ = asserts_ || other.asserts_;
}

bool VolatileMacros::whole_clock() const {
  return ((pieces_[0] | pieces_[1]) & piece_bit(0, kPastedMacroLength)) != 0;
}

bool VolatileMacros::spells(size_t word) const {
  const auto seen = [&](size_t begin, size_t end) {
    return begin == end || (pieces_[word] & piece_bit(begin, end)) != 0;
  };
  for (size_t first = 0; first <= kPastedMacroLength; ++first) {
    for (size_t second = first; second <= kPastedMacroLength; ++second) {
      if (seen(0, first) && seen(first, second) && seen(second, kPastedMacroLength)) return true;
    }
  }
  std::array<bool, kPastedMacroLength + 1> is_spelt_up_to{true};
  for (size_t begin = 0; begin < kPastedMacroLength; ++begin) {
    for (size_t end = begin + 1; is_spelt_up_to[begin] && end <= kPastedMacroLength; ++end) {
      if ((pastable_pieces_[word] & piece_bit(begin, end)) != 0) is_spelt_up_to[end] = true;
    }
  }
  return is_spelt_up_to.back();
}

}  // namespace kiln
