#include "common/launch/architectures.h"

namespace kiln {
namespace {

constexpr Architecture kArchitectures[] = {
    // sm, opt-in, threads/SM, blocks/SM, barriers, cluster, suggested
    {70, 98304, 2048, 32, 0, 0, false},
    {75, 65536, 1024, 16, 0, 0, true},
    {80, 166912, 2048, 32, 0, 0, true},
    {86, 101376, 1536, 16, 0, 0, true},
    {87, 166912, 1536, 16, 0, 0, true},
    {88, 101376, 1536, 16, 0, 0, true},
    {89, 101376, 1536, 24, 0, 0, true},
    {90, 232448, 2048, 32, 64, 16, true},
    {100, 232448, 2048, 32, 64, 16, true},
    // CUDA 12.8 and 12.9 use the name sm_101 for what is now sm_110.
    {101, 232448, 1536, 24, 24, 8, false},
    {103, 232448, 2048, 32, 32, 16, true},
    {107, 232448, 1024, 16, 16, 8, false},
    {110, 232448, 1536, 24, 24, 8, true},
    {120, 101376, 1536, 24, 24, 8, true},
    {121, 101376, 1536, 24, 24, 8, true},
};

}  // namespace

std::span<const Architecture> architectures() { return kArchitectures; }

const Architecture* find_architecture(uint32_t sm) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.sm == sm) return &architecture;
  }
  return nullptr;
}

}  // namespace kiln
