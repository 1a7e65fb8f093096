#include "client/guest/emulate/kernels.h"

#include <unordered_map>

#include "client/guest/drop_in/fork_safety.h"

namespace kiln::emulating {
namespace {

struct Module {
  Image image;
  std::unordered_map<std::string, std::shared_ptr<Kernel>> kernels;
};

// An entry outlives an unload, and is replaced when the driver gives its handle out again.
struct Handles {
  std::unordered_map<void*, std::shared_ptr<Module>> modules;
  std::unordered_map<void*, std::shared_ptr<Kernel>> kernels;

  const std::shared_ptr<Module>& module(void* handle) {
    std::shared_ptr<Module>& found = modules[handle];
    if (!found) found = std::make_shared<Module>();
    return found;
  }
};

// The caller must hold lock_tables(). The tables are never destroyed, since the driver may be
// called while the program exits.
Handles& handles() {
  static Handles& all = *new Handles;
  return all;
}

std::shared_ptr<Kernel> find(void* handle) {
  const auto lock = dropin::lock_tables();
  const auto found = handles().kernels.find(handle);
  return found == handles().kernels.end() ? nullptr : found->second;
}

}  // namespace

void add_module(void* module, Image image) {
  const auto lock = dropin::lock_tables();
  handles().modules[module] = std::make_shared<Module>(Module{std::move(image)});
}

void add_module_alias(void* module, void* library) {
  const auto lock = dropin::lock_tables();
  handles().modules.insert_or_assign(module, std::shared_ptr(handles().module(library)));
}

Image image_of(void* module) {
  const auto lock = dropin::lock_tables();
  return handles().module(module)->image;
}

void add_kernel(void* handle, void* module, const std::string& name) {
  const auto lock = dropin::lock_tables();
  Module& owner = *handles().module(module);
  std::shared_ptr<Kernel>& kernel = owner.kernels[name];
  if (!kernel) kernel = std::make_shared<Kernel>(Kernel{owner.image, name});
  handles().kernels[handle] = kernel;
}

void add_kernel_alias(void* function, void* kernel) {
  std::shared_ptr<Kernel> same = find(kernel);
  const auto lock = dropin::lock_tables();
  handles().kernels[function] = std::move(same);
}

std::shared_ptr<Kernel> kernel_of(void* handle) {
  if (handle == nullptr) return nullptr;
  std::shared_ptr<Kernel> kernel = find(handle);
  if (!kernel) {
    add_kernel(handle, nullptr, name_of(handle));
    kernel = find(handle);
  }
  return kernel && kernel->image.is_judged ? kernel : nullptr;
}

bool is_known(void* handle) { return find(handle) != nullptr; }

std::string name_of(void* handle) {
  const char* name = nullptr;
  if (call_real("cuFuncGetName", &name, handle) != 0) call_real("cuKernelGetName", &name, handle);
  return name != nullptr ? name : "";
}

}  // namespace kiln::emulating
