#include "common/binary/ptx_code.h"

#include "common/base/text.h"
#include "common/binary/code_traits.h"
#include "common/binary/ptx_tokens.h"

namespace kiln::ptx {
namespace {

using Bodies = std::map<std::string_view, std::string_view>;

// A function's declaration, and a call of it, may have the result in parentheses before the name.
std::string_view take_function_name(std::string_view& text) {
  std::string_view name = take_token(text);
  if (name == "(") {
    skip_to(text, text.find(')'));
    while (name == "(" || name == ")" || name == ",") name = take_token(text);
  }
  return name;
}

// Each body starts after its opening brace, and runs on to the end of the module.
Bodies functions_in(std::string_view text) {
  Bodies functions;
  for (skip_to(text, find_directive(text, ".func")); consume(text, ".func");
       skip_to(text, find_directive(text, ".func"))) {
    const std::string_view name = take_function_name(text);
    skip_to(text, text.find_first_of("{;"));
    if (consume(text, "{")) functions.emplace(name, text);
  }
  return functions;
}

// Reads a kernel and the functions that it calls. With -G nothing is inlined, so even __trap() and
// assert() are functions of their own.
class CodeWalk {
 public:
  CodeWalk(std::string_view module, std::optional<Bodies>& functions)
      : module_(module), functions_(functions) {}

  const CodeTraits& traits() const { return traits_; }
  const std::vector<std::string_view>& texts_read() const { return texts_read_; }

  // Reads as much of a body as matters.
  void read(const std::string_view body, bool is_kernel) {
    std::string_view text = body;
    bool conditional = false;
    for (int depth = 1; depth > 0 && !text.empty() && !traits_.is_settled();) {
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
        note_instruction(token, operands, std::exchange(conditional, false), is_kernel);
        text.remove_prefix(operands.size());
      }
    }
    texts_read_.push_back(body.substr(0, body.size() - text.size()));
  }

 private:
  void note_instruction(std::string_view instruction, std::string_view operands, bool conditional,
                        bool in_kernel) {
    static const std::vector<std::string_view> writers = split(
        "st atom red cp sust sured stmatrix wmma multimem tcgen05 wgmma mbarrier tensormap", ' ');
    const std::string_view name = leading_identifier(instruction);
    // With -G, a store to the stack does not say that it is local.
    const bool is_own = contains(instruction, ".local") || contains(instruction, ".param") ||
                        (name == "st" && trim(operands).starts_with("[%SP+"));
    if (name == "exit" || (name == "ret" && in_kernel)) {
      traits_.on_exit(conditional);
    } else if (name == "trap" || name == "brkpt") {
      traits_.on_trap(conditional);
    } else if (name == "bra" || name == "brx") {
      traits_.on_branch();
    } else if (name == "call" || name == "ret") {
      if (conditional) traits_.on_branch();
      if (name == "call") follow_call(take_function_name(operands));
    } else if (has(std::array{"ld", "ldu", "tex", "tld4", "suld"}, name)) {
      // A function's parameters come from its caller, and are no input of the kernel.
      const bool is_passed =
          contains(operands, "retval") || (!in_kernel && contains(instruction, ".param"));
      if (!contains(instruction, ".local") && !is_passed) traits_.on_input();
    } else if (has(writers, name) && !is_own) {
      traits_.on_effect();
    }
  }

  void follow_call(std::string_view callee) {
    if (callee == "vprintf") return traits_.on_print();
    if (callee == "__assertfail") return traits_.on_assertion();
    if (!functions_) functions_ = functions_in(module_);
    const auto found = functions_->find(callee);
    if (found == functions_->end() || --calls_left_ < 0) return traits_.on_unknown_call();
    read(found->second, false);
  }

  std::string_view module_;
  std::optional<Bodies>& functions_;
  CodeTraits traits_;
  std::vector<std::string_view> texts_read_;
  int calls_left_ = kMostCallsFollowed;
};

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
  CodeWalk walk(module_, functions_);
  walk.read(body, true);
  walk.traits().describe(kernel, [&] {
    if (!strings_) strings_ = strings_in(module_);
    std::vector<std::string> used;
    for (std::string_view text : walk.texts_read()) {
      while (!text.empty()) {
        const auto found = strings_->find(take_token(text));
        if (found != strings_->end() && !has(used, found->second)) used.push_back(found->second);
      }
    }
    return used;
  });
}

}  // namespace kiln::ptx
