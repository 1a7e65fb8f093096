// Remembers which image and name each of the driver's handles stands for. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "client/guest/driver_api.h"
#include "client/guest/emulate/call.h"

namespace kiln::emulating {

// The values of CUfunction_attribute that are read here.
enum FunctionAttribute : int {
  kMaxThreadsPerBlock = 0,
  kStaticSharedBytes = 1,
  kMaxDynamicSharedBytes = 8,
  kRequiredClusterWidth = 11,
  kRequiredClusterDepth = 13,
  kNonPortableClusterSizeAllowed = 14,
};

// What a CUmodule or a CUlibrary was loaded from.
struct Image {
  // The id that the relay gave the image. It is empty if Kiln did not see the load.
  std::string id;
  std::string library;
  // False if the image belongs to a library that sees the real GPU.
  bool is_judged = true;

  Message fields() const { return Message().add("image", id).add("library", library); }
};

// The state of one kernel under --as. All members except `image` and `name` are guarded by
// dropin::lock_tables.
struct Kernel {
  const Image image;
  const std::string name;
  // The relay's reply to the question "kernel", once it has been asked.
  std::optional<Message> description;

  // The attributes that the program has set on the kernel.
  bool has_opted_in = false;
  bool allows_large_clusters = false;
  guest::Shape required_cluster{};

  // The relay's earlier answers on what the named GPU accepts, so that a valid call need not ask
  // the relay again.
  int largest_opt_in = -1;
  std::set<guest::Launch> good_launches;
  std::map<std::pair<int, size_t>, int> blocks_per_sm;

  Message fields() const { return image.fields().add("kernel.name", name); }
};

// In the functions below, `module` is a CUmodule or a CUlibrary, and `handle` is a CUfunction or a
// CUkernel.
void add_module(void* module, Image image);
void add_module_alias(void* module, void* library);
Image image_of(void* module);
void add_kernel(void* handle, void* module, const std::string& name);
void add_kernel_alias(void* function, void* kernel);

// Returns the state of a kernel, or null if the kernel is not to be judged against the named GPU's
// limits. If Kiln has not seen the kernel before, its image has no id.
std::shared_ptr<Kernel> kernel_of(void* handle);
bool is_known(void* handle);
// Returns the driver's name for the kernel, or "" if the driver gives none.
std::string name_of(void* handle);

}  // namespace kiln::emulating
