#include "common/binary/ptx.h"

#include <map>

#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/launch/dims.h"
#include "common/launch/names.h"
#include "common/launch/target.h"

namespace kiln {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

void skip_to(std::string_view& text, size_t position) {
  text.remove_prefix(std::min(position, text.size()));
}

void skip_blanks_and_comments(std::string_view& text) {
  while (true) {
    skip_to(text, text.find_first_not_of(" \t\r\n"));
    const bool line_comment = consume(text, "//");
    if (!line_comment && !consume(text, "/*")) return;
    const std::string_view end = line_comment ? "\n" : "*/";
    skip_to(text, text.find(end));
    consume(text, end);
  }
}

// A name, a number, a directive or an instruction with its modifiers; or one other character.
std::string_view take_token(std::string_view& text) {
  skip_blanks_and_comments(text);
  const auto is_part = [](char c) { return is_identifier_char(c) || contains(".$%", {&c, 1}); };
  const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_part) - text.begin());
  const std::string_view token = text.substr(0, std::max<size_t>(length, 1));
  text.remove_prefix(token.size());
  return token;
}

uint32_t take_number(std::string_view& text) {
  return static_cast<uint32_t>(parse_unsigned(take_token(text)).value_or(0));
}

v1::Dim3 take_dim3(std::string_view& text) {
  Dims dims = {1, 1, 1};
  for (uint32_t& size : dims) {
    size = take_number(text);
    skip_blanks_and_comments(text);
    if (!consume(text, ",")) break;
  }
  return make_dim3(dims[0], dims[1], dims[2]);
}

// PTX 9.0 came with CUDA 13.0, and so on, but 12.6 brought no new version.
uint32_t cuda_version_of_ptx(std::string_view version) {
  const uint32_t number = parse_cuda_version(version);
  if (number == 0) return 0;
  return number + 4000 + (number >= 8060 && number < 9000 ? 10 : 0);
}

// The next ".entry" that is in no line comment and no string.
size_t find_entry(std::string_view text) {
  constexpr std::string_view kEntry = ".entry";
  for (size_t at = text.find(kEntry); at != kNowhere; at = text.find(kEntry, at + 1)) {
    constexpr size_t kLongestLine = 256;
    std::string_view before =
        text.substr(at - std::min(at, kLongestLine), std::min(at, kLongestLine));
    before.remove_prefix(before.rfind('\n') + 1);
    const bool whole_word = leading_identifier(text.substr(at + 1)) == kEntry.substr(1);
    if (whole_word && !contains(before, "//") && !contains(before, "\"")) return at;
  }
  return kNowhere;
}

// Up to the body. Returns false for a declaration, which has none.
bool read_directives(std::string_view& text, v1::Kernel& kernel) {
  while (true) {
    const std::string_view token = take_token(text);
    if (token == "{" || token == ";" || token.empty()) return token == "{";
    if (token == ".maxntid")
      kernel.set_max_threads_per_block(static_cast<uint32_t>(volume(dims_of(take_dim3(text)))));
    if (token == ".reqntid") *kernel.mutable_required_block() = take_dim3(text);
    if (token == ".reqnctapercluster") *kernel.mutable_required_cluster() = take_dim3(text);
    if (token == ".explicitcluster") kernel.set_needs_cluster(true);
    if (token == ".maxclusterrank") kernel.set_max_blocks_per_cluster(take_number(text));
    if (token == ".blocksareclusters") kernel.set_grid_counts_clusters(true);
    if (token == ".pragma") skip_to(text, text.find(';') + 1);
  }
}

void note_instruction(std::string_view instruction, std::string_view operands, bool conditional,
                      CodeTraits& traits) {
  static const std::vector<std::string_view> writers = split(
      "st atom red cp sust sured stmatrix wmma multimem tcgen05 wgmma mbarrier tensormap", ' ');
  const std::string_view name = leading_identifier(instruction);
  // With -G, a store to the stack does not say that it is local.
  const bool is_own = contains(instruction, ".local") || contains(instruction, ".param") ||
                      (name == "st" && trim(operands).starts_with("[%SP+"));
  if (name == "ret" || name == "exit") {
    traits.on_exit(conditional);
  } else if (name == "trap" || name == "brkpt") {
    traits.on_trap(conditional);
  } else if (name == "bra" || name == "brx") {
    traits.on_branch();
  } else if (name == "call") {
    if (conditional) traits.on_branch();
    if (contains(operands, "vprintf")) return traits.on_print();
    if (contains(operands, "__assertfail")) return traits.on_assertion();
    // With -G, these two are not inlined.
    const std::string_view callee = leading_identifier(trim(operands));
    if (callee == "__assert_fail") return traits.on_assertion();
    if (callee == "__trap") return traits.on_trap(conditional);
    traits.on_unknown_call();
  } else if (has(std::array{"ld", "ldu", "tex", "tld4", "suld"}, name)) {
    if (!contains(instruction, ".local") && !contains(operands, "retval")) traits.on_input();
  } else if (has(writers, name) && !is_own) {
    traits.on_effect();
  }
}

// Reads as much of a body as matters, and takes that off `text`.
CodeTraits read_body(std::string_view& text) {
  CodeTraits traits;
  bool conditional = false;
  for (int depth = 1; depth > 0 && !text.empty() && !traits.is_settled();) {
    const std::string_view token = take_token(text);
    if (token == "{" || token == "}") {
      depth += token == "{" ? 1 : -1;
    } else if (token == "@") {
      conditional = true;
      if (take_token(text) == "!") take_token(text);
    } else if (token == ".loc") {
      skip_to(text, text.find('\n'));
    } else if (text.starts_with(':') && !text.starts_with("::")) {
      text.remove_prefix(1);
    } else if (token != ";") {
      const std::string_view operands = text.substr(0, text.find(';'));
      note_instruction(token, operands, std::exchange(conditional, false), traits);
      text.remove_prefix(operands.size());
    }
  }
  return traits;
}

// The compiler writes each literal as in: .global .b8 $str$1[3] = {72, 105};
std::map<std::string_view, std::string> strings_in(std::string_view text) {
  std::map<std::string_view, std::string> strings;
  for (skip_to(text, text.find(".b8 $str")); consume(text, ".b8");
       skip_to(text, text.find(".b8 $str"))) {
    std::string& value = strings[take_token(text)];
    const std::string_view declaration = text.substr(0, text.find(';'));
    for (const std::string_view byte : split(between(declaration, "{", "}").value_or(""), ',')) {
      const uint64_t code = parse_unsigned(trim(byte)).value_or(0);
      if (code != 0) value += static_cast<char>(code);
    }
    text.remove_prefix(declaration.size());
  }
  return strings;
}

}  // namespace

bool is_ptx(std::string_view text) {
  skip_blanks_and_comments(text);
  return text.starts_with(".version");
}

v1::Artifact read_ptx(std::string_view ptx) {
  v1::Artifact artifact;
  artifact.set_kind(v1::PTX);
  artifact.set_loadable(!ptx.empty());
  std::string_view rest = ptx;
  if (take_token(rest) == ".version")
    artifact.set_cuda_version(cuda_version_of_ptx(take_token(rest)));
  if (take_token(rest) == ".target") artifact.set_target(valid_utf8(take_token(rest)));

  std::optional<std::map<std::string_view, std::string>> strings;
  for (skip_to(rest, find_entry(rest)); consume(rest, ".entry");) {
    std::string_view text = rest.substr(0, find_entry(rest));
    rest.remove_prefix(text.size());
    v1::Kernel kernel;
    kernel.set_name(valid_utf8(take_token(text)));
    if (!read_directives(text, kernel)) continue;
    kernel.set_display_name(display_name(kernel.name()));
    const std::string_view body = text;
    const CodeTraits traits = read_body(text);
    traits.describe(kernel, [&] {
      if (!strings) strings = strings_in(ptx);
      std::vector<std::string> used;
      for (std::string_view read = body.substr(0, body.size() - text.size()); !read.empty();) {
        const auto found = strings->find(take_token(read));
        if (found != strings->end() && !has(used, found->second)) used.push_back(found->second);
      }
      return used;
    });
    *artifact.add_kernels() = std::move(kernel);
  }
  return artifact;
}

std::vector<std::string> kernels_defined_in(std::string_view ptx) {
  std::vector<std::string> symbols;
  for (skip_to(ptx, find_entry(ptx)); consume(ptx, ".entry"); skip_to(ptx, find_entry(ptx))) {
    const std::string_view name = take_token(ptx);
    if (v1::Kernel unused; read_directives(ptx, unused)) symbols.push_back(valid_utf8(name));
  }
  return symbols;
}

std::vector<PtxKernel> kernels_declared_in(std::string_view ptx) {
  std::vector<PtxKernel> kernels;
  for (skip_to(ptx, find_entry(ptx)); consume(ptx, ".entry"); skip_to(ptx, find_entry(ptx))) {
    PtxKernel& kernel = kernels.emplace_back();
    kernel.name = take_token(ptx);
    if (take_token(ptx) != "(") continue;
    for (std::string_view token; !(token = take_token(ptx)).empty() && token != ")";) {
      if (token.starts_with(".param")) kernel.parameters.emplace_back();
      if (!kernel.parameters.empty()) kernel.parameters.back().append(token).append(" ");
    }
  }
  return kernels;
}

}  // namespace kiln
