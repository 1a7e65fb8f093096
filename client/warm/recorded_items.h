// Reads a recording from `kiln run --record` as a list of work for `kiln warm`.
#pragma once

#include "client/recording/recording.h"
#include "client/warm/manifest.h"
#include "kiln/client.h"

namespace kiln::cli {

// The data that a tool needs to repeat a compile for another GPU. A recipe contains code, which
// runs when the compile is repeated.
struct Recipe {
  std::string tool;
  std::string kernel;
  std::string text;
};

struct Recording {
  std::vector<WarmItem> items;
  // The files of the recording's caller-made entries.
  std::vector<fs::path> entries;
  // When the recording is retargeted to other GPUs, these recipes replace `entries`.
  std::vector<Recipe> recipes;
  // The builds of NVRTC and of nvJitLink that the items need. Each map goes from a build's id to
  // the library's path at the time of recording.
  std::map<std::string, std::string> toolchains;
  std::map<std::string, std::string> linkers;
};

// Throws a UsageError if the folder is not a recording, records no compile, or has a damaged file.
Recording read_recording(const fs::path& folder);

// Reads the recipe of a recorded entry. Returns nullopt if the entry's tool recorded no recipe.
// Throws a UsageError for a damaged file.
std::optional<Recipe> read_recipe(const fs::path& entry);

// Stores the recorded entries in the daemon, and returns how many were stored. If the daemon denies
// permission, prints the reason and skips the remaining entries. Throws a UsageError for a damaged
// file, or a ServiceError for any other failure of the daemon.
size_t store_recorded_entries(const std::vector<fs::path>& paths, Client& client,
                              const CallOptions& call);

}  // namespace kiln::cli
