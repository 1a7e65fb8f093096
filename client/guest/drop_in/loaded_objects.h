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
  // The path by which the object was opened. It is empty for the main program.
  std::string path;
  uintptr_t base = 0;
  std::span<const ElfW(Phdr)> segments;

  bool is(const Api& api) const;
  // Returns the first bytes of the object's file, as loaded. These ELF headers hold the sizes of
  // the file and of its segments, and so tell builds apart even where patchelf has left the build
  // id out of reach.
  std::string headers() const;
  // Returns a handle with which dlsym searches the object and its dependencies, or null if the
  // object has been unloaded.
  std::shared_ptr<void> open() const;
};

// Returns the first object that contains the address. If no object does, the result has no
// segments.
LoadedObject object_at(const void* address);

// Returns every loaded copy of the API's library, in load order.
std::vector<LoadedObject> loaded_libraries(const Api& api);

// How many objects have ever been unloaded.
uint64_t unload_count();

}  // namespace kiln::dropin
