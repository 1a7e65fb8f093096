#include "client/drop_in/binding.h"

#include <dlfcn.h>

#include <algorithm>
#include <climits>
#include <list>
#include <map>
#include <utility>

#include "client/drop_in/dlsym.h"
#include "client/drop_in/fork_safety.h"
#include "client/drop_in/loaded_objects.h"
#include "common/base/path_text.h"

namespace kiln::dropin {
namespace {

struct Bindings {
  std::list<Binding> all;
  // By version and caller. As with the loader's own, they hold until something is unloaded.
  std::map<std::pair<const char*, const void*>, const Binding*> linked;
  uint64_t unloads = 0;
};

// Under lock_tables.
Bindings& bindings() {
  static Bindings& instance = *new Bindings;
  return instance;
}

const Binding& interned(const Binding& binding) {
  // A look-up of ours that failed is not the program's error.
  ::dlerror();
  const auto lock = lock_tables();
  std::list<Binding>& all = bindings().all;
  const auto found = std::ranges::find(all, binding);
  return found != all.end() ? *found : all.emplace_back(binding);
}

// Whether a global symbol belongs to something that stands in front of NVRTC, such as a tracer.
bool is_interposer(void* symbol) {
  if (symbol == nullptr || object_at(symbol).is_nvrtc()) return false;
  // A program that is not position-independent has stubs for functions whose address it takes.
  Dl_info info{};
  void* entry = nullptr;
  return ::dladdr1(symbol, &info, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr ||
         static_cast<const ElfW(Sym)*>(entry)->st_shndx != SHN_UNDEF;
}

Binding binding_to(const LoadedObject& nvrtc) {
  Binding binding;
  const std::shared_ptr<void> handle = nvrtc.is_nvrtc() ? nvrtc.open() : nullptr;
  if (!handle) return {.unservable = "its NVRTC is not in a libnvrtc"};
  // The path may be relative to a folder that the program has left since.
  char origin[PATH_MAX] = "";
  if (!nvrtc.path.starts_with('/')) ::dlinfo(handle.get(), RTLD_DI_ORIGIN, origin);
  binding.library = origin[0] == '\0' ? nvrtc.path : absolute_in(origin, base_name(nvrtc.path));
  binding.headers = nvrtc.headers();
  for (size_t i = 0; i < kFunctionCount; ++i) {
    binding.functions[i] = next_dlsym()(handle.get(), kFunctionNames[i]);
    // It would ask the real library about a program that only Kiln had compiled.
    if (is_interposer(next_dlsym()(RTLD_DEFAULT, kFunctionNames[i])))
      binding.unservable = std::string("the program has its own ") + kFunctionNames[i];
  }
  return binding;
}

// In the loader's order: the global scope, then what the caller needs. The last resort is for an
// address that one library took and another calls, as in PyTorch.
LoadedObject linked_nvrtc(const char* version, const void* caller) {
  const char* name = kFunctionNames[kCreateProgram];
  if (void* global = ::dlvsym(RTLD_NEXT, name, version)) return object_at(global);
  std::vector<LoadedObject> scopes = loaded_nvrtcs();
  if (scopes.size() > 1) scopes.insert(scopes.begin(), object_at(caller));
  for (const LoadedObject& scope : scopes) {
    // The program's own scope is the global one.
    const std::shared_ptr<void> handle = scope.path.empty() ? nullptr : scope.open();
    if (void* found = handle ? ::dlvsym(handle.get(), name, version) : nullptr)
      return object_at(found);
  }
  return {};
}

}  // namespace

int Binding::call(Function function, const Arguments& arguments) const {
  constexpr int kInternalError = 11;
  const auto real = reinterpret_cast<AnyFunction>(functions[function]);
  return real != nullptr ? std::apply(real, arguments) : kInternalError;
}

const Binding& linked_binding(const char* version, const void* caller) {
  const auto no_forks = hold_off_forks();
  {
    const uint64_t unloads = unload_count();
    const auto lock = lock_tables();
    if (std::exchange(bindings().unloads, unloads) != unloads) bindings().linked.clear();
    if (const Binding* known = bindings().linked[{version, caller}]) return *known;
  }
  Binding binding = binding_to(linked_nvrtc(version, caller));
  for (size_t i = 0; i < kFunctionCount; ++i) {
    if (void* next = next_dlsym()(RTLD_NEXT, kFunctionNames[i]); is_interposer(next))
      binding.functions[i] = next;
  }
  const Binding& kept = interned(binding);
  const auto lock = lock_tables();
  bindings().linked[{version, caller}] = &kept;
  return kept;
}

const Binding* looked_up_binding(void* handle, Function function, const void* caller) {
  const auto no_forks = hold_off_forks();
  const char* name = kFunctionNames[function];
  // What comes after a library is not known here. After the program comes the global scope.
  if (handle == RTLD_NEXT && !object_at(caller).path.empty()) return nullptr;
  void* found = next_dlsym()(handle == RTLD_NEXT ? RTLD_DEFAULT : handle, name);
  if (found == nullptr && handle == RTLD_DEFAULT) {
    if (const std::shared_ptr<void> own = object_at(caller).open())
      found = next_dlsym()(own.get(), name);
  }
  const LoadedObject nvrtc = object_at(found);
  return nvrtc.is_nvrtc() ? &interned(binding_to(nvrtc)) : nullptr;
}

}  // namespace kiln::dropin
