// The program and its libraries, as the dynamic loader lists them. Call under hold_off_forks.
#pragma once

#include <link.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/guest/drop_in/api.h"

namespace kiln::dropin {

struct LoadedObject {
  // As it was opened. Empty for the program.
  std::string path;
  uintptr_t base = 0;
  std::span<const ElfW(Phdr)> segments;

  bool is(const Api& api) const;
  // The first bytes of its file, as loaded. They hold its size and those of its segments, and so
  // tell builds apart even where patchelf has left the build id out of reach.
  std::string headers() const;
  // A handle for dlsym, which searches the object and what it needs. Null if it has gone.
  std::shared_ptr<void> open() const;
};

// The first object that holds the address, or else one that has no segments.
LoadedObject object_at(const void* address);

// In the order in which they were loaded.
std::vector<LoadedObject> loaded_libraries(const Api& api);

// How many objects have ever been unloaded.
uint64_t unload_count();

}  // namespace kiln::dropin
