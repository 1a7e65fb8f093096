// A recording, read as the work that `kiln warm` is to do.
#pragma once

#include "client/recording/recording.h"
#include "client/warm/manifest.h"
#include "kiln/client.h"

namespace kiln::cli {

// What a tool needs to repeat a compile for another GPU. It holds code.
struct Recipe {
  std::string tool;
  std::string kernel;
  std::string text;
};

struct Recording {
  std::vector<WarmItem> items;
  // The files of its caller-made entries.
  std::vector<fs::path> entries;
  // Once it is retargeted, these take the place of its entries.
  std::vector<Recipe> recipes;
  // The builds of NVRTC and of nvJitLink that they need: from id to where each was.
  std::map<std::string, std::string> toolchains;
  std::map<std::string, std::string> linkers;
};

// Throws a UsageError.
Recording read_recording(const fs::path& folder);

// Returns nothing if the entry's tool gave no recipe. Throws a UsageError for a damaged file.
std::optional<Recipe> read_recipe(const fs::path& entry);

// Returns how many the daemon took, having said why if it takes none. Throws a UsageError for a
// file that is damaged, or a ServiceError.
size_t store_recorded_entries(const std::vector<fs::path>& paths, Client& client,
                              const CallOptions& call);

}  // namespace kiln::cli
