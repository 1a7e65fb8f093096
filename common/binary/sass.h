// The little of the GPU's instruction set that Kiln decodes, from sm_70 on. It is not documented;
// the figures come from comparing code with its disassembly. Safe on any bytes.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "common/binary/code_traits.h"

namespace kiln::sass {

constexpr uint32_t kFirstSm = 70;
constexpr size_t kInstructionBytes = 16;

struct Constant {
  uint32_t bank;
  uint32_t offset;
};

// The constant that an instruction reads, given its low 64 bits.
std::optional<Constant> constant_read_by(uint64_t instruction);

// What the cubin says of a kernel beside its code.
struct Context {
  // In constant bank 0.
  uint32_t first_parameter = UINT32_MAX;
  // What its calls outside its own section can reach.
  bool prints = false;
  bool asserts = false;
  bool calls_others = false;
};

// Adds what a function's code does to `traits`. `follow_call` gets the offset of each call. It adds
// what the callee does, or returns false if it does not know the callee.
void add_traits(std::string_view code, const Context& context, CodeTraits& traits,
                const std::function<bool(uint64_t offset)>& follow_call);

// Whether the instruction at `offset` is such a call.
bool is_call(std::string_view code, uint64_t offset);

// False only if each instruction that reaches memory is known to reach another kind, and the code
// calls nothing outside itself.
bool may_reach_shared_memory(std::string_view code);

// Whether it has cooperative groups' barrier for the grid.
bool synchronizes_grid(std::string_view code, uint32_t sm);

// Adds the instruction at `offset` to the kernel's spills, if it reaches local memory.
void count_spill(std::string_view code, uint32_t offset, v1::Kernel& kernel);

}  // namespace kiln::sass
