// Compiles a recording's recipes for other GPUs, with the compilers of the `python3` on PATH. A
// recipe holds code, so it runs as the user who asked for it, and never reaches the daemon.
#pragma once

#include "client/console/command.h"
#include "client/console/reports.pb.h"
#include "client/warm/recorded_items.h"

namespace kiln::cli {

struct Replays {
  std::vector<reports::Replay> kernels;
  uint32_t compiled = 0;
  uint32_t cached = 0;
  // What kept the cache from being warmed, apart from the kernels' own outcomes.
  std::set<std::string> problems;
};

// Whether the tool has a replay.py.
bool can_replay(const std::string& tool);

// Runs nothing unless KILN_TRUST_CALLER_ENTRIES is on. Stores what it compiles, as `kiln run`
// would. Throws a Refusal for an unknown GPU.
Replays replay(const Common& common, const std::vector<Recipe>& recipes,
               const std::vector<std::string>& gpus);

}  // namespace kiln::cli
