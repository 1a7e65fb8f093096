#include "common/binary/ptx_code.h"

#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/binary/ptx_tokens.h"

namespace kiln::ptx {
namespace {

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

void CodeReader::describe(std::string_view body, v1::Kernel& kernel) {
  std::string_view rest = body;
  read_body(rest).describe(kernel, [&] {
    if (!strings_) strings_ = strings_in(module_);
    std::vector<std::string> used;
    for (std::string_view read = body.substr(0, body.size() - rest.size()); !read.empty();) {
      const auto found = strings_->find(take_token(read));
      if (found != strings_->end() && !has(used, found->second)) used.push_back(found->second);
    }
    return used;
  });
}

}  // namespace kiln::ptx
