// Compiles a recording's recipes for other GPUs, with the compilers that are installed for the
// `python3` on PATH. A recipe contains code, so it runs as the user of `kiln warm`, and is never
// sent to the daemon.
#pragma once

#include "client/console/command.h"
#include "client/console/reports.pb.h"
#include "client/warm/recorded_items.h"

namespace kiln::cli {

struct Replays {
  std::vector<reports::Replay> kernels;
  uint32_t compiled = 0;
  uint32_t cached = 0;
  // The problems that kept the cache from being warmed, other than the outcomes in `kernels`.
  std::set<std::string> problems;
};

// Returns whether the tool can compile recipes, which it does with its replay.py.
bool can_replay(const std::string& tool);

// Compiles each recipe for each distinct architecture of `gpus`, and stores the results as `kiln
// run` would. Unless KILN_TRUST_CALLER_ENTRIES is on, it compiles nothing and reports a problem.
// Throws a Refusal for an unknown GPU.
Replays replay(const Common& common, const std::vector<Recipe>& recipes,
               const std::vector<std::string>& gpus);

}  // namespace kiln::cli
