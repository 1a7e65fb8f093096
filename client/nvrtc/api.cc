// A libnvrtc that sends compiles to Kiln. Every program is also created in the real library, which
// judges all arguments and does whatever cannot be served. Only a served compile is answered here.
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "client/nvrtc/runtime.h"

namespace kiln::dropin {
namespace {

constexpr int kOutOfMemory = 1;
constexpr int kInvalidInput = 3;
constexpr int kNoNameExpressionsAfterCompilation = 8;
constexpr int kNameExpressionNotValid = 10;
constexpr int kInternalError = 11;

struct Program {
  NvrtcCall call;
  std::optional<NvrtcOutput> served;
  // Why the real library must compile it, if it must.
  std::string unservable;
};

// Constant-initialised and never destroyed, so loading and exiting cost nothing.
std::mutex programs_mutex;
std::map<void*, Program>* programs = nullptr;
pthread_once_t programs_once = PTHREAD_ONCE_INIT;

std::unique_lock<std::mutex> lock_programs() {
  ::pthread_once(&programs_once, [] {
    programs = new std::map<void*, Program>;
    const auto unlock = [] { programs_mutex.unlock(); };
    ::pthread_atfork([] { programs_mutex.lock(); }, unlock, unlock);
  });
  return std::unique_lock(programs_mutex);
}

// Null for a handle that was not made here.
Program* find(void* handle) {
  const auto lock = lock_programs();
  const auto found = programs->find(handle);
  return found == programs->end() ? nullptr : &found->second;
}

const NvrtcOutput* served(void* handle) {
  const Program* program = find(handle);
  return program != nullptr && program->served ? &*program->served : nullptr;
}

template <class Result = int, class... Arguments>
Result real(const char* name, Arguments... arguments) {
  const NvrtcLibrary* library = real_library();
  void* function = library != nullptr ? library->symbol(name) : nullptr;
  return function != nullptr ? reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...)
                             : kInternalError;
}

// No exception may reach a C caller.
template <class Work>
int guarded(const Work& work) noexcept {
  try {
    return work();
  } catch (const std::exception&) {
    return kOutOfMemory;
  }
}

bool copy_strings(int count, const char* const* strings, std::vector<std::string>& copies) {
  if (count < 0 ||
      (count > 0 && (strings == nullptr || std::count(strings, strings + count, nullptr) > 0)))
    return false;
  copies.assign(strings, strings + count);
  return true;
}

int create(void** handle, const char* source, const char* name, int count, const char* const* texts,
           const char* const* names) {
  const int result = real("nvrtcCreateProgram", handle, source, name, count, texts, names);
  if (result != kNvrtcSuccess) return result;
  Program program{{.name = name ? name : "", .source = source ? source : ""}};
  if (source == nullptr || !copy_strings(count, texts, program.call.header_texts) ||
      !copy_strings(count, names, program.call.header_names)) {
    program.unservable = "its source or a header is a null pointer";
  }
  const auto lock = lock_programs();
  (*programs)[*handle] = std::move(program);
  return result;
}

int destroy(void** handle) {
  if (handle != nullptr) {
    const auto lock = lock_programs();
    programs->erase(*handle);
  }
  return real("nvrtcDestroyProgram", handle);
}

int compile(void* handle, int count, const char* const* options) {
  Program* program = find(handle);
  std::vector<std::string> given;
  if (program != nullptr && copy_strings(count, options, given)) {
    if (program->served) {
      // A second compile builds on what the first left in the real program.
      load_builtins();
      real("nvrtcCompileProgram", handle, static_cast<int>(program->call.options.size()),
           c_strings(program->call.options).data());
    }
    program->call.options = std::move(given);
    program->served = compile_through_relay(program->call, program->unservable);
    program->unservable = "one program is compiled twice";
    // NVRTC rejects options at once, and leaves the program in a state of its own.
    if (program->served && program->served->result == kNvrtcInvalidOption) program->served.reset();
    if (program->served) return program->served->result;
  }
  load_builtins();
  return real("nvrtcCompileProgram", handle, count, options);
}

int add_name_expression(void* handle, const char* expression) {
  if (served(handle) != nullptr && expression != nullptr) return kNoNameExpressionsAfterCompilation;
  const int result = real("nvrtcAddNameExpression", handle, expression);
  Program* program = find(handle);
  if (result == kNvrtcSuccess && program != nullptr)
    program->call.name_expressions.emplace_back(expression);
  return result;
}

int lowered_name(void* handle, const char* expression, const char** lowered) {
  const NvrtcOutput* output = served(handle);
  if (output == nullptr || output->result != kNvrtcSuccess || expression == nullptr ||
      lowered == nullptr) {
    return real("nvrtcGetLoweredName", handle, expression, lowered);
  }
  const std::vector<std::string>& expressions = find(handle)->call.name_expressions;
  const auto position =
      static_cast<size_t>(std::ranges::find(expressions, expression) - expressions.begin());
  if (position >= output->lowered_names.size()) return kNameExpressionNotValid;
  *lowered = output->lowered_names[position].c_str();
  return kNvrtcSuccess;
}

int set_flow_callback(void* handle, void* callback, void* payload) {
  const int result = real("nvrtcSetFlowCallback", handle, callback, payload);
  Program* program = find(handle);
  if (result == kNvrtcSuccess && program != nullptr) program->unservable = "it has a flow callback";
  return result;
}

using Part = std::string NvrtcOutput::*;

int size_of(const char* name, Part part, void* handle, size_t* size) {
  const NvrtcOutput* output = served(handle);
  if (output == nullptr) return real(name, handle, size);
  if (size == nullptr) return kInvalidInput;
  *size = (output->*part).size();
  return kNvrtcSuccess;
}

int copy_of(const char* name, Part part, void* handle, char* buffer) {
  const NvrtcOutput* output = served(handle);
  if (output == nullptr) return real(name, handle, buffer);
  if (buffer == nullptr) return kInvalidInput;
  std::ranges::copy(output->*part, buffer);
  return kNvrtcSuccess;
}

}  // namespace

#define KILN_EXPORT(name, parameters, value) \
  extern "C" int name parameters {           \
    return guarded([&] { return value; });   \
  }

#define KILN_EXPORT_OUTPUT(name, part)                                 \
  KILN_EXPORT(name##Size, (void* handle, size_t* size),                \
              size_of(#name "Size", &NvrtcOutput::part, handle, size)) \
  KILN_EXPORT(name, (void* handle, char* buffer),                      \
              copy_of(#name, &NvrtcOutput::part, handle, buffer))

// Each of these takes at most six integers or pointers and returns one, all in registers.
#define KILN_FORWARD(name)                                                         \
  extern "C" intptr_t name(void* a, void* b, void* c, void* d, void* e, void* f) { \
    return real<intptr_t>(#name, a, b, c, d, e, f);                                \
  }

KILN_EXPORT(nvrtcCreateProgram,
            (void** handle, const char* source, const char* name, int count,
             const char* const* texts, const char* const* names),
            create(handle, source, name, count, texts, names))
KILN_EXPORT(nvrtcDestroyProgram, (void** handle), destroy(handle))
KILN_EXPORT(nvrtcCompileProgram, (void* handle, int count, const char* const* options),
            compile(handle, count, options))
KILN_EXPORT(nvrtcAddNameExpression, (void* handle, const char* expression),
            add_name_expression(handle, expression))
KILN_EXPORT(nvrtcGetLoweredName, (void* handle, const char* expression, const char** lowered),
            lowered_name(handle, expression, lowered))
KILN_EXPORT(nvrtcSetFlowCallback, (void* handle, void* callback, void* payload),
            set_flow_callback(handle, callback, payload))

KILN_EXPORT_OUTPUT(nvrtcGetProgramLog, log)
KILN_EXPORT_OUTPUT(nvrtcGetCUBIN, cubin)
KILN_EXPORT_OUTPUT(nvrtcGetPTX, ptx)
KILN_EXPORT_OUTPUT(nvrtcGetLTOIR, lto_ir)

KILN_FORWARD(nvrtcVersion)
KILN_FORWARD(nvrtcGetNumSupportedArchs)
KILN_FORWARD(nvrtcGetSupportedArchs)
KILN_FORWARD(nvrtcGetOptiXIR)
KILN_FORWARD(nvrtcGetOptiXIRSize)
KILN_FORWARD(nvrtcGetPCHCreateStatus)
KILN_FORWARD(nvrtcGetPCHHeapSize)
KILN_FORWARD(nvrtcGetPCHHeapSizeRequired)
KILN_FORWARD(nvrtcSetPCHHeapSize)
KILN_FORWARD(__nvrtcCPEx)

#if KILN_NVRTC_MAJOR == 12
KILN_EXPORT_OUTPUT(nvrtcGetNVVM, lto_ir)
#else
KILN_FORWARD(nvrtcGetTileIR)
KILN_FORWARD(nvrtcGetTileIRSize)
KILN_FORWARD(nvrtcGetBundledHeadersInfo)
KILN_FORWARD(nvrtcInstallBundledHeaders)
KILN_FORWARD(nvrtcRemoveBundledHeaders)
KILN_FORWARD(__nvrtcNvvmHandle)
#endif

extern "C" const char* nvrtcGetErrorString(int result) {
  const NvrtcLibrary* library = real_library();
  if (library == nullptr) return "NVRTC_ERROR_INTERNAL_ERROR";
  return reinterpret_cast<const char* (*)(int)>(library->symbol("nvrtcGetErrorString"))(result);
}

}  // namespace kiln::dropin
