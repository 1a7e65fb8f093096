// Intercepts NVRTC's API, and sends compiles to Kiln. Every program is also created in the real
// library, which validates all arguments and does whatever Kiln cannot serve. Only a served compile
// is answered here.
#include "client/guest/drop_in/handles.h"
#include "client/guest/drop_in/library_call.h"
#include "common/nvrtc/library.h"

// The functions that both CUDA 12 and CUDA 13 have.
#define KILN_NVRTC_COMMON_FUNCTIONS(X) \
  X(CreateProgram)                     \
  X(DestroyProgram)                    \
  X(CompileProgram)                    \
  X(AddNameExpression)                 \
  X(GetLoweredName)                    \
  X(SetFlowCallback)                   \
  X(GetProgramLog)                     \
  X(GetProgramLogSize)                 \
  X(GetCUBIN)                          \
  X(GetCUBINSize)                      \
  X(GetPTX)                            \
  X(GetPTXSize)                        \
  X(GetLTOIR)                          \
  X(GetLTOIRSize)
#define KILN_NVRTC_FUNCTIONS(X) KILN_NVRTC_COMMON_FUNCTIONS(X) X(GetNVVM) X(GetNVVMSize)

namespace kiln::dropin {

extern const Api nvrtc_api;

namespace nvrtc {
namespace {

#define KILN_NVRTC_ENUMERATOR(name) k##name,
enum Function : size_t { KILN_NVRTC_FUNCTIONS(KILN_NVRTC_ENUMERATOR) };

#define KILN_NVRTC_SYMBOL(name) "nvrtc" #name,
constexpr const char* kFunctions[] = {KILN_NVRTC_FUNCTIONS(KILN_NVRTC_SYMBOL)};
static_assert(std::size(kFunctions) <= kMaxFunctions);

constexpr int kInvalidInput = 3;
constexpr int kNoNameExpressionsAfterCompilation = 8;
constexpr int kNameExpressionNotValid = 10;

struct Program {
  // The library that created the program.
  const Binding* real = nullptr;
  NvrtcCall call;
  std::optional<NvrtcOutput> served;
  // Why the real library must compile the program. Empty if it can be served.
  std::string unservable;
};

std::string text_of(void* argument) {
  return argument != nullptr ? static_cast<const char*>(argument) : "";
}

int create(const Binding& real, const Arguments& arguments) {
  const auto& [handle, source, name, count, texts, names] = arguments;
  const int result = real.call(kCreateProgram, arguments);
  if (result != kNvrtcSuccess) return result;
  Program program{&real, {.name = text_of(name), .source = text_of(source)}, {}, real.unservable};
  if (source == nullptr || !copy_strings(count, texts, program.call.header_texts) ||
      !copy_strings(count, names, program.call.header_names)) {
    program.unservable = "its source or a header is a null pointer";
  }
  Handles<Program>::add(*static_cast<void**>(handle), std::move(program));
  return result;
}

std::string real_output(const Binding& real, void* handle, Function get_size, Function copy) {
  size_t size = 0;
  real.call(get_size, {handle, &size});
  std::string bytes(size, '\0');
  if (size > 0) real.call(copy, {handle, bytes.data()});
  return bytes;
}

// Under --as, the real GPU runs the PTX that the named GPU's cubin was made from.
void report_ptx_of_cubin(const Binding& real, void* handle) {
  guest::Message outputs;
  outputs.add("cubin", real_output(real, handle, kGetCUBINSize, kGetCUBIN));
  if (outputs.text("cubin").empty()) return;
  outputs.add("ptx", real_output(real, handle, kGetPTXSize, kGetPTX));
  guest::ask_emulator("compiled", std::move(outputs));
}

int compile(Program& program, const Arguments& arguments) {
  std::vector<std::string> options;
  Answer answer;
  if (copy_strings(arguments[1], arguments[2], options)) {
    if (program.served) {
      // A second compile builds on what the first left in the real program.
      std::vector<const char*> first = c_strings(program.call.options);
      program.real->call(kCompileProgram, {arguments[0], as_argument(first.size()), first.data()});
    }
    program.call.options = std::move(options);
    program.call.working_directory = guest::working_directory();
    wire::Writer call;
    write_call(call, program.call);
    answer = ask_relay(*program.real, program.unservable,
                       guest::Message().add("name", program.call.name).add("call", call.bytes()));
    program.served.reset();
    if (answer.reply) {
      wire::Reader output(answer.reply->text("output"));
      program.served = read_output(output);
    }
    program.unservable = "the same nvrtcProgram is compiled twice";
    // NVRTC rejects options at once, and leaves the program in a state of its own.
    if (program.served && program.served->result == kNvrtcInvalidOption) program.served.reset();
    if (program.served) return program.served->result;
  }
  const int result = program.real->call(kCompileProgram, arguments);
  if (result == kNvrtcSuccess && !guest::emulated_gpu_name().empty())
    report_ptx_of_cubin(*program.real, arguments[0]);
  return result;
}

int add_name_expression(Program& program, const Arguments& arguments) {
  if (program.served && arguments[1] != nullptr) return kNoNameExpressionsAfterCompilation;
  const int result = program.real->call(kAddNameExpression, arguments);
  if (result == kNvrtcSuccess) program.call.name_expressions.push_back(text_of(arguments[1]));
  return result;
}

int lowered_name(const Program& program, const Arguments& arguments) {
  if (!program.served || program.served->result != kNvrtcSuccess || arguments[1] == nullptr ||
      arguments[2] == nullptr) {
    return program.real->call(kGetLoweredName, arguments);
  }
  const std::vector<std::string>& expressions = program.call.name_expressions;
  const auto position = static_cast<size_t>(std::ranges::find(expressions, text_of(arguments[1])) -
                                            expressions.begin());
  if (position >= program.served->lowered_names.size()) return kNameExpressionNotValid;
  *static_cast<const char**>(arguments[2]) = program.served->lowered_names[position].c_str();
  return kNvrtcSuccess;
}

int set_flow_callback(Program& program, const Arguments& arguments) {
  const int result = program.real->call(kSetFlowCallback, arguments);
  if (result == kNvrtcSuccess) program.unservable = "it has a flow callback";
  return result;
}

int get_output(const Program& program, size_t function, const Arguments& arguments) {
  struct Getter {
    Function size;
    Function copy;
    std::string NvrtcOutput::*part;
  };
  constexpr Getter kGetters[] = {{kGetProgramLogSize, kGetProgramLog, &NvrtcOutput::log},
                                 {kGetCUBINSize, kGetCUBIN, &NvrtcOutput::cubin},
                                 {kGetPTXSize, kGetPTX, &NvrtcOutput::ptx},
                                 {kGetLTOIRSize, kGetLTOIR, &NvrtcOutput::lto_ir},
                                 {kGetNVVMSize, kGetNVVM, &NvrtcOutput::lto_ir}};
  if (!program.served) return program.real->call(function, arguments);
  if (arguments[1] == nullptr) return kInvalidInput;
  for (const Getter& getter : kGetters) {
    const std::string& part = *program.served.*getter.part;
    if (function == getter.size) *static_cast<size_t*>(arguments[1]) = part.size();
    if (function == getter.copy) std::ranges::copy(part, static_cast<char*>(arguments[1]));
  }
  return kNvrtcSuccess;
}

int dispatch(size_t function, const Route& route, const Arguments& arguments) {
  void* handle = function == kCreateProgram ? nullptr : arguments[0];
  if (function == kDestroyProgram && handle != nullptr) handle = *static_cast<void**>(handle);
  Program* program = Handles<Program>::find(handle);
  if (program == nullptr) {
    const Binding& real = binding_of(nvrtc_api, route);
    return function == kCreateProgram ? create(real, arguments) : real.call(function, arguments);
  }
  switch (function) {
    case kDestroyProgram:
      return Handles<Program>::remove(handle).mapped().real->call(function, arguments);
    case kCompileProgram: return compile(*program, arguments);
    case kAddNameExpression: return add_name_expression(*program, arguments);
    case kGetLoweredName: return lowered_name(*program, arguments);
    case kSetFlowCallback: return set_flow_callback(*program, arguments);
    default: return get_output(*program, function, arguments);
  }
}

bool is_library(std::string_view file) {
  return file.starts_with("libnvrtc.") ||
         (file.starts_with("libnvrtc-") && !file.starts_with("libnvrtc-builtins"));
}

}  // namespace

#define KILN_NVRTC_EXPORT(name, major)                                                    \
  KILN_DEFINE_WRAPPER(kiln_nvrtc##name##major, nvrtc_api, k##name, "libnvrtc.so." #major) \
  __asm__(".symver kiln_nvrtc" #name #major ", nvrtc" #name "@libnvrtc.so." #major);
#define KILN_NVRTC_EXPORT_12(name) KILN_NVRTC_EXPORT(name, 12)
#define KILN_NVRTC_EXPORT_13(name) KILN_NVRTC_EXPORT(name, 13)

KILN_NVRTC_FUNCTIONS(KILN_NVRTC_EXPORT_12)
KILN_NVRTC_COMMON_FUNCTIONS(KILN_NVRTC_EXPORT_13)

}  // namespace nvrtc

constinit const Api nvrtc_api = {.tool = "nvrtc",
                                 .label = "NVRTC",
                                 .prefix = "nvrtc",
                                 .functions = nvrtc::kFunctions,
                                 .suffixed = false,
                                 .is_library = nvrtc::is_library,
                                 .internal_error = 11,
                                 .answer = nvrtc::dispatch};

}  // namespace kiln::dropin
