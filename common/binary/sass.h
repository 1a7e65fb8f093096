// Decodes the small part of SASS, the GPU's machine code, that Kiln needs, for sm_70 and later. The
// encoding is undocumented, so the constants come from comparing code with its disassembly. Any
// input is safe.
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

// Returns the location in constant memory that an instruction reads, or nullopt if it reads none.
// `instruction` is the instruction's low 64 bits.
std::optional<Constant> constant_read_by(uint64_t instruction);

// Facts about a kernel that come from the cubin's metadata and not from the kernel's code.
struct Context {
  // The offset of the kernel's first parameter in constant bank 0.
  uint32_t first_parameter = UINT32_MAX;
  // The external functions that the kernel may call: vprintf, __assertfail, or any others.
  bool prints = false;
  bool asserts = false;
  bool calls_others = false;
};

// Records what a function's code does in `traits`. `follow_call` is called with the offset of each
// absolute call instruction. It must record what the callee does, or return false if it cannot
// identify the callee.
void add_traits(std::string_view code, const Context& context, CodeTraits& traits,
                const std::function<bool(uint64_t offset)>& follow_call);

// Returns whether the instruction at `offset` is an absolute call.
bool is_call(std::string_view code, uint64_t offset);

// Returns false only if every memory instruction is known to access something other than shared
// memory, and the code calls nothing outside itself.
bool may_reach_shared_memory(std::string_view code);

// Returns whether the code has the grid-wide barrier of cooperative groups.
bool synchronizes_grid(std::string_view code, uint32_t sm);

// If the instruction at `offset` loads or stores local memory, adds its size to the kernel's
// `spill_load_bytes` or `spill_store_bytes`.
void count_spill(std::string_view code, uint32_t offset, v1::Kernel& kernel);

}  // namespace kiln::sass
