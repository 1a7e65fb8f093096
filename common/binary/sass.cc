#include "common/binary/sass.h"

#include <bitset>

#include "common/base/text.h"
#include "common/binary/elf.h"

namespace kiln::sass {
namespace {

// An instruction's low nine bits. The next three give the form of its operands.
enum Operation : uint32_t {
  kNop = 0x118,
  kReadSpecial = 0x119,
  kCallAbsolute = 0x143,
  kCallRelative = 0x144,
  kBranch = 0x147,
  kBranchIndirect = 0x149,
  kJump = 0x14a,
  kJumpIndirect = 0x14c,
  kExit = 0x14d,
  kReturn = 0x150,
  kTrap = 0x15c,
  // Operations from this value on access memory, apart from the exceptions below.
  kFirstMemory = 0x160,
  kLoadConstant = 0x182,
  kLoadLocal = 0x183,
  kStoreGeneric = 0x185,
  kStoreLocal = 0x187,
  kLoadConstantUniform = 0x1ac,
};
// LD, LDG and LDS.
constexpr uint32_t kLoads[] = {0x180, 0x181, 0x184};
// Also SHFL, CCTL, MEMBAR, MATCH, QSPC, ERRBAR, R2UR, S2UR and REDUX.
constexpr uint32_t kWithoutEffect[] = {kLoadConstant, kLoadLocal, kStoreLocal, kLoadConstantUniform,
                                       0x189,         0x18f,      0x192,       0x1a1,
                                       0x1aa,         0x1ab,      0x1c2,       0x1c3,
                                       0x1c4};

uint32_t operation_of(uint64_t instruction) { return instruction & 0x1ffU; }

// A call with no immediate operand takes its target from a register.
bool has_immediate(uint64_t instruction) { return (instruction >> 9U & 7U) == 4; }

bool is_predicated(uint64_t instruction) { return (instruction >> 12U & 0xfU) != 7; }

// Returns the code without its padding, and without the branch to itself that ends every section.
std::string_view without_padding(std::string_view code) {
  code.remove_suffix(code.size() % kInstructionBytes);
  const auto last = [&] { return load_at<uint64_t>(code, code.size() - kInstructionBytes); };
  while (!code.empty() && operation_of(last()) == kNop) code.remove_suffix(kInstructionBytes);
  if (!code.empty() && operation_of(last()) == kBranch && !is_predicated(last()))
    code.remove_suffix(kInstructionBytes);
  return code;
}

// With -G, a function that has a stack frame starts by trapping if the stack is full. That says
// nothing of what the function does. Returns the length of that check, or 0.
size_t stack_check_bytes(std::string_view code) {
  constexpr uint64_t kEndOfStackRegister = 0x37;
  constexpr size_t kLongest = 8 * kInstructionBytes;
  bool has_read_the_end = false;
  for (size_t at = 0; at < std::min(code.size(), kLongest); at += kInstructionBytes) {
    const uint32_t operation = operation_of(load_at<uint64_t>(code, at));
    if (operation == kTrap) return has_read_the_end ? at + kInstructionBytes : 0;
    if (operation == kReadSpecial &&
        (load_at<uint64_t>(code, at + 8) >> 8U & 0xffU) == kEndOfStackRegister) {
      has_read_the_end = true;
    }
  }
  return 0;
}

// With -G, printf's arguments go to the stack by stores that could reach any memory. This follows
// the stack pointer through moves and additions, to tell those stores from the others.
class StackAddresses {
 public:
  explicit StackAddresses(bool has_frame) { holds_[kStackPointer] = has_frame; }

  bool is_store_to_stack(uint64_t instruction) const {
    return operation_of(instruction) == kStoreGeneric && holds_[instruction >> 24U & 0xffU];
  }

  void step(uint64_t instruction) {
    constexpr uint32_t kMove = 0x002;
    // IADD3 and IADD.
    constexpr uint32_t kAdditions[] = {0x010, 0x035};
    // ISETP, PLOP3, the two forms of R2UR, and others that write no general register.
    constexpr uint32_t kWithoutResult[] = {0x00c, 0x01c, 0x0ca, 0x1c2, kBranch, kStoreGeneric};
    const uint32_t operation = operation_of(instruction);
    const size_t result = operation == kCallAbsolute ? kReturnValue : instruction >> 16U & 0xffU;
    if (result == kStackPointer || has(kWithoutResult, operation)) return;
    const bool in_first = holds_[instruction >> 24U & 0xffU];
    const bool in_second = (instruction >> 9U & 7U) == 1 && holds_[instruction >> 32U & 0xffU];
    holds_[result] =
        result != kZero && !is_predicated(instruction) &&
        (operation == kMove ? in_second : has(kAdditions, operation) && in_first != in_second);
  }

 private:
  static constexpr size_t kStackPointer = 1;
  static constexpr size_t kReturnValue = 4;
  static constexpr size_t kZero = 255;

  std::bitset<kZero + 1> holds_;
};

void note_call(const Context& context, CodeTraits& traits) {
  if (context.calls_others || (!context.prints && !context.asserts)) traits.on_unknown_call();
  if (context.prints) traits.on_print();
  if (context.asserts) traits.on_assertion();
}

}  // namespace

std::optional<Constant> constant_read_by(uint64_t instruction) {
  const uint32_t operation = operation_of(instruction);
  const uint32_t form = instruction >> 9U & 7U;
  const auto bank = static_cast<uint32_t>(instruction >> 54U & 0x1fU);
  if (form != 3 && form != 5) return std::nullopt;
  if (operation == kLoadConstantUniform)
    return Constant{bank, static_cast<uint32_t>(instruction >> 37U & 0x1ffffU)};
  if (operation >= kNop && operation != kLoadConstant) return std::nullopt;
  return Constant{bank, static_cast<uint32_t>(instruction >> 38U & 0xffffU)};
}

void add_traits(std::string_view code, const Context& context, CodeTraits& traits,
                const std::function<bool(uint64_t offset)>& follow_call) {
  code = without_padding(code);
  const size_t start = stack_check_bytes(code);
  StackAddresses stack(start > 0);
  for (size_t at = start; at < code.size() && !traits.is_settled(); at += kInstructionBytes) {
    const auto instruction = load_at<uint64_t>(code, at);
    const uint32_t operation = operation_of(instruction);
    const std::optional<Constant> constant = constant_read_by(instruction);
    // Bank 3 has the program's own __constant__ variables.
    if (constant && (constant->bank == 3 ||
                     (constant->bank == 0 && constant->offset >= context.first_parameter))) {
      traits.on_input();
    }
    if (operation == kExit) {
      traits.on_exit(is_predicated(instruction));
    } else if (operation == kTrap) {
      traits.on_trap(is_predicated(instruction));
    } else if (operation == kCallAbsolute) {
      if (is_predicated(instruction)) traits.on_branch();
      if (!follow_call(at)) note_call(context, traits);
    } else if (operation == kCallRelative || operation == kReturn) {
      if (is_predicated(instruction)) traits.on_branch();
      if (operation == kCallRelative && !has_immediate(instruction)) traits.on_unknown_call();
    } else if (has(std::array{kBranch, kBranchIndirect, kJump, kJumpIndirect}, operation)) {
      traits.on_branch();
    } else if (has(kLoads, operation)) {
      traits.on_input();
    } else if (operation >= kFirstMemory && !has(kWithoutEffect, operation) &&
               !stack.is_store_to_stack(instruction)) {
      traits.on_effect();
    }
    if (start > 0) stack.step(instruction);
  }
}

bool is_call(std::string_view code, uint64_t offset) {
  return offset % kInstructionBytes == 0 &&
         offset / kInstructionBytes < code.size() / kInstructionBytes &&
         operation_of(load_at<uint64_t>(code, offset)) == kCallAbsolute;
}

bool may_reach_shared_memory(std::string_view code) {
  // LDG, STG, RED, and the two forms of ATOMG.
  constexpr uint32_t kGlobal[] = {0x181, 0x186, 0x18e, 0x1a8, 0x1a9};
  for (size_t at = 0; at + kInstructionBytes <= code.size(); at += kInstructionBytes) {
    const uint32_t operation = operation_of(load_at<uint64_t>(code, at));
    if (operation == kCallAbsolute || (operation >= kFirstMemory && !has(kGlobal, operation) &&
                                       !has(kWithoutEffect, operation))) {
      return true;
    }
  }
  return false;
}

bool synchronizes_grid(std::string_view code, uint32_t sm) {
  // The barrier's address is here in bank 0, and is null unless the launch is cooperative.
  const uint32_t address = sm < 90 ? 0x8c : sm < 100 ? 0x44 : 0x254;
  const auto any_instruction = [&](const auto& test) {
    for (size_t at = 0; at + kInstructionBytes <= code.size(); at += kInstructionBytes) {
      if (test(load_at<uint64_t>(code, at))) return true;
    }
    return false;
  };
  // Few kernels have a trap, and that is far quicker to look for.
  return any_instruction([](uint64_t instruction) { return operation_of(instruction) == kTrap; }) &&
         any_instruction([&](uint64_t instruction) {
           const std::optional<Constant> constant = constant_read_by(instruction);
           return constant && constant->bank == 0 && constant->offset == address;
         });
}

void count_spill(std::string_view code, uint32_t offset, v1::Kernel& kernel) {
  constexpr uint32_t kBytes[] = {1, 1, 2, 2, 4, 8, 16, 16};
  const uint32_t operation = operation_of(load_at<uint64_t>(code, offset));
  const uint32_t bytes = kBytes[load_at<uint64_t>(code, uint64_t{offset} + 8) >> 9U & 7U];
  if (operation == kStoreLocal) kernel.set_spill_store_bytes(kernel.spill_store_bytes() + bytes);
  if (operation == kLoadLocal) kernel.set_spill_load_bytes(kernel.spill_load_bytes() + bytes);
}

}  // namespace kiln::sass
