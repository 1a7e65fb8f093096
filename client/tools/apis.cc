// Tells the drop-in which libraries it stands in front of.
#include "client/guest/drop_in/api.h"
#include "client/guest/drop_in/dlsym.h"
#include "client/tools/list.h"

namespace kiln::dropin {

#define KILN_DECLARE_API(tool) extern const Api tool##_api;
KILN_TOOLS_WITH_API(KILN_DECLARE_API)

#define KILN_API_ADDRESS(tool) &tool##_api,
constexpr const Api* kAddresses[] = {KILN_TOOLS_WITH_API(KILN_API_ADDRESS)};
// dlsym reads it before any constructor has run.
constinit const std::span<const Api* const> kApis = kAddresses;

// A symbol that has a release in its name also has "__" before it.
bool may_be_wrapped(const char* name) {
  if (has_prefix(name, "__")) name += 2;
  for (const Api* api : kAddresses) {
    if (has_prefix(name, api->prefix)) return true;
  }
  return false;
}

}  // namespace kiln::dropin
