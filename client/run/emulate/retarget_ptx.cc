#include "client/run/emulate/retarget_ptx.h"

#include <functional>
#include <regex>
#include <span>

#include "common/base/text.h"
#include "common/binary/ptx.h"
#include "common/launch/target.h"

namespace kiln::emulating {
namespace {

struct Instruction {
  // Such as "@%p1 ", or "".
  std::string guard;
  std::string opcode;
  std::vector<std::string> operands;
};

std::vector<std::string> operands_in(std::string_view text) {
  std::vector<std::string> operands(1);
  int depth = 0;
  for (const char c : text) {
    depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    if (c == ',' && depth == 0) {
      operands.emplace_back();
    } else if (c != ' ' && c != '\t') {
      operands.back() += c;
    }
  }
  return operands;
}

// "add.f32x2 d, a, b" works on the two halves of each operand.
std::string split_packed_floats(const Instruction& packed) {
  std::string code = "{ .reg .b64 kiln_pair; .reg .f32 kiln_low<4>, kiln_high<4>; ";
  for (size_t i = 1; i < packed.operands.size(); ++i) {
    code +=
        fmt::format("mov.b64 kiln_pair, {0}; mov.b64 {{kiln_low{1}, kiln_high{1}}}, kiln_pair; ",
                    packed.operands[i], i);
  }
  for (const char* half : {"kiln_low", "kiln_high"}) {
    code += fmt::format("{} {}0", replace_all(packed.opcode, ".f32x2", ".f32"), half);
    for (size_t i = 1; i < packed.operands.size(); ++i) code += fmt::format(", {}{}", half, i);
    code += "; ";
  }
  return code + fmt::format("{}mov.b64 {}, {{kiln_low0, kiln_high0}}; }}", packed.guard,
                            packed.operands[0]);
}

// "max.f32 d, a, b, c" is the maximum of three values.
std::string split_three_inputs(const Instruction& choice) {
  const std::vector<std::string>& operands = choice.operands;
  return fmt::format(
      "{{ .reg .f32 kiln_first; {0} kiln_first, {3}, {4}; {1}{0} {2}, kiln_first, {5}; }}",
      choice.opcode, choice.guard, operands[0], operands[1], operands[2], operands[3]);
}

// "sub.f32.bf16 d, a, c" widens every input but its last.
std::string widen_inputs(const Instruction& mixed) {
  const size_t last_dot = mixed.opcode.rfind('.');
  std::vector<std::string> operands = mixed.operands;
  std::string code = "{ .reg .f32 kiln_wide<3>; ";
  for (size_t i = 1; i + 1 < operands.size(); ++i) {
    code +=
        fmt::format("cvt.f32{} kiln_wide{}, {}; ", mixed.opcode.substr(last_dot), i, operands[i]);
    operands[i] = fmt::format("kiln_wide{}", i);
  }
  return code + fmt::format("{}{} {}; }}", mixed.guard, mixed.opcode.substr(0, last_dot),
                            join(operands, ", "));
}

// Converts a pair between bfloat16 and an 8-bit float by way of float32, which holds both exactly.
std::string convert_through_floats(const Instruction& conversion) {
  const std::string& opcode = conversion.opcode;
  const bool is_narrowing = opcode.ends_with(".bf16x2");
  const std::string& source = conversion.operands[1];
  std::string code = "{ .reg .b32 kiln_pair; .reg .b16 kiln_short<2>; .reg .f32 kiln_wide<2>; ";
  code += is_narrowing
              ? fmt::format("mov.b32 kiln_pair, {}; ", source)
              : fmt::format("{} kiln_pair, {}; ", replace_all(opcode, ".bf16x2", ".f16x2"), source);
  code += fmt::format(
      "mov.b32 {{kiln_short0, kiln_short1}}, kiln_pair; cvt.f32.{0} kiln_wide0, kiln_short0; "
      "cvt.f32.{0} kiln_wide1, kiln_short1; ",
      is_narrowing ? "bf16" : "f16");
  return code +
         fmt::format("{}{} {}, kiln_wide1, kiln_wide0; }}", conversion.guard,
                     is_narrowing ? replace_all(opcode, ".bf16x2", ".f32") : "cvt.rn.bf16x2.f32",
                     conversion.operands[0]);
}

// A load or a store of 32 bytes becomes two of 16 bytes.
std::optional<std::string> split_wide_access(const Instruction& access) {
  static const std::regex address_form(R"(\[([^+\]]+)(?:\+(-?\d{1,9}))?\])");
  // Only the wide forms may have an eviction priority for the L2 cache.
  static const std::regex priority(R"(\.L2::evict_\w+)");
  const size_t vector = access.opcode.starts_with("ld") ? 0 : 1;
  const std::vector<std::string_view> registers =
      split(between(access.operands[vector], "{", "}").value_or(""), ',');
  std::smatch address;
  if (registers.empty() || !std::regex_match(access.operands[1 - vector], address, address_form))
    return std::nullopt;
  const size_t half = registers.size() / 2;
  const std::string opcode =
      replace_all(std::regex_replace(access.opcode, priority, ""),
                  fmt::format(".v{}", registers.size()), fmt::format(".v{}", half));
  std::string code;
  for (const size_t part : {0, 1}) {
    std::vector<std::string> operands = access.operands;
    const int offset = (address[2].matched ? std::stoi(address[2]) : 0) + (part == 0 ? 0 : 16);
    operands[vector] = "{" + join(std::span(registers).subspan(part * half, half), ", ") + "}";
    operands[1 - vector] = fmt::format("[{}+{}]", address.str(1), offset);
    code += fmt::format("{}{} {}; ", access.guard, opcode, join(operands, ", "));
  }
  return code;
}

std::optional<std::string> spelt_out(const Instruction& given) {
  static const std::regex packed(R"((add|sub|mul|fma)[.\w]*\.f32x2)");
  static const std::regex choice(R"((min|max)(\.ftz)?(\.NaN)?\.f32)");
  static const std::regex wide(R"((ld|st)\.[.:\w]*(v8\.[bsuf]32|v4\.[bsuf]64))");
  static const std::regex mixed(R"((add|sub|fma)[.\w]*\.f32\.b?f16)");
  static const std::regex narrowing(R"(cvt\.rn\.satfinite(\.relu)?\.(e4m3|e5m2)x2\.bf16x2)");
  static const std::regex widening(R"(cvt\.rn(\.relu)?\.bf16x2\.(e4m3|e5m2)x2)");
  const size_t count = given.operands.size();
  if (count >= 3 && count <= 4 && std::regex_match(given.opcode, mixed)) return widen_inputs(given);
  if (count == 2 &&
      (std::regex_match(given.opcode, narrowing) || std::regex_match(given.opcode, widening)))
    return convert_through_floats(given);
  if (count >= 3 && count <= 4 && std::regex_match(given.opcode, packed))
    return split_packed_floats(given);
  if (count == 4 && std::regex_match(given.opcode, choice)) return split_three_inputs(given);
  if (count >= 2 && std::regex_match(given.opcode, wide)) return split_wide_access(given);
  return std::nullopt;
}

// `statement` is all the text between two semicolons. Returns it with its own semicolon.
std::string with_older_instructions(std::string_view statement) {
  constexpr size_t kLongestLine = 1000;
  static const std::regex form(R"(([\s{}]*)(@!?[%\w$]+\s+)?([a-z][.:\w]*)\s+(.*))");
  const size_t line_start = statement.rfind('\n') + 1;
  const std::string line(statement.substr(line_start, kLongestLine));
  const auto mentions = [&](const char* part) { return contains(line, part); };
  std::smatch parts;
  if (line.size() < kLongestLine &&
      std::ranges::any_of(std::array{"f32x2", "f32.f16", "bf16", "min.", "max.", ".v8.", ".v4."},
                          mentions) &&
      std::regex_match(line, parts, form)) {
    if (const auto code = spelt_out({parts[2], parts[3], operands_in(parts.str(4))}))
      return std::string(statement.substr(0, line_start)) + parts.str(1) + *code;
  }
  return std::string(statement) + ";";
}

// Replaces the word that follows a directive at the start of a line.
void replace_value(std::string& ptx, const std::string& directive,
                   const std::function<std::string(const std::string&)>& replacement) {
  const size_t line = ptx.starts_with(directive) ? 0 : ptx.find("\n" + directive);
  if (line == std::string::npos) return;
  const size_t start = ptx.find_first_not_of(" \t", ptx.find(directive, line) + directive.size());
  if (start == std::string::npos) return;
  const size_t size = ptx.find_first_of(" ,\t\r\n", start) - start;
  ptx.replace(start, size, replacement(ptx.substr(start, size)));
}

}  // namespace

std::string retarget_ptx(std::string_view ptx, uint32_t sm, uint32_t driver_version) {
  std::string result;
  for (size_t end = 0; sm < 100 && (end = ptx.find(';')) != std::string_view::npos;) {
    result += with_older_instructions(ptx.substr(0, end));
    ptx.remove_prefix(end + 1);
  }
  result += ptx;
  replace_value(result, ".target", [&](const std::string& name) {
    const Target made_for = parse_target(name).value_or(Target{.sm = sm});
    // An older target, without its suffix, needs no newer version of PTX.
    return made_for.sm < sm ? Target{.sm = made_for.sm}.name() : most_specific_target(sm).name();
  });
  if (driver_version != 0) {
    replace_value(result, ".version",
                  [&](const std::string&) { return newest_ptx_version(driver_version); });
  }
  return result;
}

}  // namespace kiln::emulating
