#include "client/guest/drop_in/binding.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <list>
#include <map>
#include <utility>

#include "client/guest/drop_in/dlsym.h"
#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/drop_in/loaded_objects.h"
#include "common/base/path_text.h"

namespace kiln::dropin {
namespace {

struct Bindings {
  std::list<Binding> all;
  // The bindings of linked calls, by symbol version and caller. Like the dynamic loader's own
  // bindings, they are valid until a library is unloaded.
  std::map<std::pair<const char*, const void*>, const Binding*> linked;
  uint64_t unloads = 0;
};

// The caller must hold lock_tables().
Bindings& bindings() {
  static Bindings& instance = *new Bindings;
  return instance;
}

const Binding& interned(const Binding& binding) {
  // Clears the error of any failed look-up by Kiln, so that the program does not see it.
  ::dlerror();
  const auto lock = lock_tables();
  std::list<Binding>& all = bindings().all;
  const auto found = std::ranges::find(all, binding);
  return found != all.end() ? *found : all.emplace_back(binding);
}

// Returns the function's plain name, and each suffixed name for which `find` finds a symbol.
template <class Find>
std::vector<std::string> symbols_of(const Api& api, size_t function, const Find& find) {
  std::vector<std::string> symbols = {api.functions[function]};
  for (int major = 12; api.suffixed && major < 20; ++major) {
    for (int minor = 0;; ++minor) {
      std::string symbol =
          "__" + symbols[0] + "_" + std::to_string(major) + "_" + std::to_string(minor);
      if (find(symbol) == nullptr) break;
      symbols.push_back(std::move(symbol));
    }
  }
  return symbols;
}

// Whether a global symbol belongs to something that stands in front of the library, such as a
// tracer.
bool is_interposer(const Api& api, void* symbol) {
  if (symbol == nullptr || object_at(symbol).is(api)) return false;
  // A program that is not position-independent has stubs for functions whose address it takes.
  Dl_info info{};
  void* entry = nullptr;
  return ::dladdr1(symbol, &info, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr ||
         static_cast<const ElfW(Sym)*>(entry)->st_shndx != SHN_UNDEF;
}

// With `linked`, a call goes on to any interposer that comes after the drop-in.
Binding binding_to(const Api& api, const LoadedObject& library, bool linked) {
  Binding binding{&api};
  const std::shared_ptr<void> handle = library.is(api) ? library.open() : nullptr;
  if (handle) {
    // The path may be relative to a folder that the program has left since.
    char origin[PATH_MAX] = "";
    if (!library.path.starts_with('/')) ::dlinfo(handle.get(), RTLD_DI_ORIGIN, origin);
    binding.library =
        origin[0] == '\0' ? library.path : absolute_in(origin, base_name(library.path));
    binding.headers = library.headers();
  } else {
    binding.unservable =
        std::string("the program's ") + api.label + " is not in a library with the usual file name";
  }
  const auto find = [&](const std::string& symbol) {
    return next_dlsym()(handle ? handle.get() : RTLD_NEXT, symbol.c_str());
  };
  for (size_t i = 0; i < api.functions.size(); ++i) {
    for (const std::string& symbol : symbols_of(api, i, find)) {
      if (handle && binding.functions[i] == nullptr) binding.functions[i] = find(symbol);
      // The interposer would ask the real library about work that only Kiln had done.
      if (handle && is_interposer(api, next_dlsym()(RTLD_DEFAULT, symbol.c_str())))
        binding.unservable = "the program has its own " + symbol;
      void* next = linked ? next_dlsym()(RTLD_NEXT, symbol.c_str()) : nullptr;
      if (is_interposer(api, next)) binding.functions[i] = next;
    }
  }
  return binding;
}

// Returns the library that a linked call would have reached. It searches in the loader's order: the
// global scope, then the caller's dependencies. The last resort is any loaded copy of the library,
// for an address that one library took and another calls, as in PyTorch.
LoadedObject linked_library(const Api& api, const char* version, const void* caller) {
  const std::string_view major =
      std::string_view(version).substr(std::string_view(version).rfind('.') + 1);
  std::string name = api.functions[0];
  if (api.suffixed) name = "__" + name + "_" + std::string(major) + "_0";
  if (void* global = ::dlvsym(RTLD_NEXT, name.c_str(), version)) return object_at(global);
  std::vector<LoadedObject> scopes = loaded_libraries(api);
  if (scopes.size() > 1) scopes.insert(scopes.begin(), object_at(caller));
  for (const LoadedObject& scope : scopes) {
    // The program's own scope is the global one.
    const std::shared_ptr<void> handle = scope.path.empty() ? nullptr : scope.open();
    if (void* found = handle ? ::dlvsym(handle.get(), name.c_str(), version) : nullptr)
      return object_at(found);
  }
  return {};
}

}  // namespace

int Binding::call(size_t function, const Arguments& arguments) const {
  const auto real = reinterpret_cast<AnyFunction>(functions[function]);
  return real != nullptr ? std::apply(real, arguments) : api->internal_error;
}

const Binding& binding_of(const Api& api, const Route& route) {
  const auto& [binding, version, caller] = route;
  if (binding != nullptr) return *binding;
  const auto no_forks = hold_off_forks();
  {
    const uint64_t unloads = unload_count();
    const auto lock = lock_tables();
    if (std::exchange(bindings().unloads, unloads) != unloads) bindings().linked.clear();
    if (const Binding* known = bindings().linked[{version, caller}]) return *known;
  }
  const Binding& kept = interned(binding_to(api, linked_library(api, version, caller), true));
  const auto lock = lock_tables();
  bindings().linked[{version, caller}] = &kept;
  return kept;
}

const Binding* looked_up_binding(const Api& api, void* handle, const char* symbol,
                                 const void* caller) {
  const auto no_forks = hold_off_forks();
  // The search order after a library is not known here. For the main program, RTLD_NEXT means the
  // global scope.
  if (handle == RTLD_NEXT && !object_at(caller).path.empty()) return nullptr;
  void* found = next_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, symbol);
  if (found == nullptr && handle == RTLD_DEFAULT) {
    if (const std::shared_ptr<void> own = object_at(caller).open())
      found = next_dlsym()(own.get(), symbol);
  }
  const LoadedObject library = object_at(found);
  return library.is(api) ? &interned(binding_to(api, library, false)) : nullptr;
}

}  // namespace kiln::dropin
