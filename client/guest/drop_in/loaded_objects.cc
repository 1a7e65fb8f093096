#include "client/guest/drop_in/loaded_objects.h"

#include <dlfcn.h>

#include <algorithm>

#include "common/base/path_text.h"

namespace kiln::dropin {
namespace {

// Stops when `visit` returns true.
template <class Visit>
void for_each_object(Visit visit) {
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        return static_cast<int>((*static_cast<Visit*>(data))(*info));
      },
      &visit);
}

LoadedObject described(const dl_phdr_info& info) {
  return {info.dlpi_name, info.dlpi_addr, {info.dlpi_phdr, info.dlpi_phnum}};
}

}  // namespace

bool LoadedObject::is(const Api& api) const { return api.is_library(base_name(path)); }

std::string LoadedObject::headers() const {
  constexpr size_t kMaxHeaderBytes = 1024;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_offset != 0) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<const char*>(base + segment.p_vaddr),
            std::min<size_t>(segment.p_filesz, kMaxHeaderBytes)};
  }
  return {};
}

std::shared_ptr<void> LoadedObject::open() const {
  void* handle = ::dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle == nullptr ? nullptr : std::shared_ptr<void>(handle, &::dlclose);
}

LoadedObject object_at(const void* address) {
  LoadedObject found;
  for_each_object([&](const dl_phdr_info& info) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - info.dlpi_addr;
    const bool holds =
        std::any_of(info.dlpi_phdr, info.dlpi_phdr + info.dlpi_phnum, [&](const auto& segment) {
          return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
        });
    if (holds) found = described(info);
    return holds;
  });
  return found;
}

std::vector<LoadedObject> loaded_libraries(const Api& api) {
  std::vector<LoadedObject> found;
  for_each_object([&](const dl_phdr_info& info) {
    if (api.is_library(base_name(info.dlpi_name))) found.push_back(described(info));
    return false;
  });
  return found;
}

uint64_t unload_count() {
  uint64_t count = 0;
  for_each_object([&](const dl_phdr_info& info) {
    count = info.dlpi_subs;
    return true;
  });
  return count;
}

}  // namespace kiln::dropin
