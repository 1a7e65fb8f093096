#include "client/guest/emulate/loads.h"

#include <fcntl.h>

#include <span>

#include "client/guest/descriptors.h"
#include "client/guest/drop_in/fork_safety.h"
#include "client/guest/emulate/callers.h"
#include "client/guest/emulate/kernels.h"

namespace kiln::emulating {
namespace {

// Returns the real driver's `result`, after telling the relay if the real GPU cannot load the
// image.
int noting_failure(const Call& call, const Image& image, int result) {
  if (image.is_judged && guest::is_load_error(result))
    guest::ask_emulator("load_failed", image.fields().add("call", call.name).add("code", result));
  return result;
}

// The driver may read an image for as long as the image is loaded, so a twin is never freed.
const char* kept(const std::string& twin) {
  static auto& all = *new std::set<std::string>;
  const auto lock = dropin::lock_tables();
  return all.insert(twin).first->c_str();
}

// The driver refuses a library only when a kernel of the library is used, but a module at once.
enum class Loading { kModule, kLibrary };

// `from_memory` is the same load, for an image that is given by its address.
int load(const Call& call, const Call& from_memory, Loading loading, void** made,
         std::string_view bytes, const std::string& library) {
  Message question;
  question.add("call", call.name).add("library", library).add("bytes", std::string(bytes));
  question.add("is_library", loading == Loading::kLibrary ? 1 : 0);
  const Message reply = guest::ask_emulator("load", std::move(question));
  if (reply.number("result") != 0) return static_cast<int>(reply.number("result"));
  const Image image{reply.text("image"), reply.text("library")};
  const int result = reply.has("twin") ? from_memory.with(1, kept(reply.text("twin")))() : call();
  if (result == 0) add_module(*made, image);
  return noting_failure(call, image, result);
}

int load_data(const Call& call, Loading loading, void** made, const void* code) {
  if (made == nullptr || code == nullptr) return call();
  const std::string_view bytes = guest::image_at(code);
  const std::string owner = file_at(bytes.data());
  // A library that shares the program's runtime loads its kernels through that runtime.
  if (!owner.empty() && sees_real_gpu(bytes.data())) {
    const int result = call();
    if (result == 0) add_module(*made, {.is_judged = false});
    return result;
  }
  return load(call, call, loading, made, bytes, owner.empty() ? file_at(call.caller) : owner);
}

int load_file(const Call& call, Loading loading, void** made, const char* path) {
  if (made == nullptr || path == nullptr) return call();
  const Fd file(::open(path, O_RDONLY | O_CLOEXEC));
  const std::optional<std::string> bytes = file ? guest::contents_of(file.get()) : std::nullopt;
  if (!bytes) return call();
  Call from_memory = call;
  from_memory.real = reinterpret_cast<AnyFunction>(
      real_function(loading == Loading::kModule ? "cuModuleLoadData" : "cuLibraryLoadData"));
  return load(call, from_memory, loading, made, *bytes, path);
}

}  // namespace

int module_load(const Call& call, void** module, const char* path) {
  return load_file(call, Loading::kModule, module, path);
}

int module_load_data(const Call& call, void** module, const void* code) {
  return load_data(call, Loading::kModule, module, code);
}

int library_load_from_file(const Call& call, void** library, const char* path) {
  return load_file(call, Loading::kLibrary, library, path);
}

int library_load_data(const Call& call, void** library, const void* code) {
  return load_data(call, Loading::kLibrary, library, code);
}

int get_kernel(const Call& call, void** handle, void* module, const char* name) {
  const int result = call();
  if (result == 0) add_kernel(*handle, module, name);
  return noting_failure(call, image_of(module), result);
}

int enumerate_kernels(const Call& call, void** handles, unsigned count, void* module) {
  // The driver leaves the rest of the array as it is, if the module has fewer kernels.
  if (handles != nullptr) std::ranges::fill(std::span(handles, count), nullptr);
  const int result = call();
  for (void* handle : std::span(handles, result == 0 ? count : 0)) {
    if (handle != nullptr) add_kernel(handle, module, name_of(handle));
  }
  return noting_failure(call, image_of(module), result);
}

int library_get_module(const Call& call, void** module, void* library) {
  const int result = call();
  if (result == 0) add_module_alias(*module, library);
  return noting_failure(call, image_of(library), result);
}

int kernel_get_function(const Call& call, void** function, void* kernel) {
  const int result = call();
  if (result == 0) add_kernel_alias(*function, kernel);
  const std::shared_ptr<Kernel> judged = result == 0 ? nullptr : kernel_of(kernel);
  return judged ? noting_failure(call, judged->image, result) : result;
}

int link_add(const Call& call) {
  return noting_failure(call, {.library = file_at(call.caller)}, call());
}

int link_complete(const Call& call, void* /*state*/, const char** cubin, const size_t* size) {
  const int result = call();
  if (result == 0 && cubin != nullptr && size != nullptr)
    guest::ask_emulator("linked", Message().add("cubin", std::string(*cubin, *size)));
  return result;
}

}  // namespace kiln::emulating
