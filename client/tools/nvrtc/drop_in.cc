#include "client/tools/nvrtc/drop_in.h"

#include <algorithm>
#include <map>

#include "client/drop_in/fork_safety.h"
#include "client/drop_in/relay_client.h"
#include "common/nvrtc/library.h"

namespace kiln::dropin {
namespace {

constexpr int kOutOfMemory = 1;
constexpr int kInvalidInput = 3;
constexpr int kNoNameExpressionsAfterCompilation = 8;
constexpr int kNameExpressionNotValid = 10;

struct Program {
  // The library that made it.
  const Binding* real = nullptr;
  NvrtcCall call;
  std::optional<NvrtcOutput> served;
  // Why the real library must compile it, if it must.
  std::string unservable;
};

// By handle. Under lock_tables, and never destroyed, since threads may compile during exit.
std::map<void*, Program>& programs() {
  static auto& instance = *new std::map<void*, Program>;
  return instance;
}

// Null for a handle that was not made here.
Program* find(void* handle) {
  const auto lock = lock_tables();
  const auto found = programs().find(handle);
  return found == programs().end() ? nullptr : &found->second;
}

bool copy_strings(void* count_argument, void* strings_argument, std::vector<std::string>& copies) {
  const auto count = static_cast<int>(reinterpret_cast<intptr_t>(count_argument));
  const auto* strings = static_cast<const char* const*>(strings_argument);
  if (count < 0 ||
      (count > 0 && (strings == nullptr || std::count(strings, strings + count, nullptr) > 0)))
    return false;
  copies.assign(strings, strings + count);
  return true;
}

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
  const auto lock = lock_tables();
  programs()[*static_cast<void**>(handle)] = std::move(program);
  return result;
}

int compile(Program& program, const Arguments& arguments) {
  std::vector<std::string> options;
  if (copy_strings(arguments[1], arguments[2], options)) {
    if (program.served) {
      // A second compile builds on what the first left in the real program.
      std::vector<const char*> first = c_strings(program.call.options);
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      void* count = reinterpret_cast<void*>(first.size());
      program.real->call(kCompileProgram, {arguments[0], count, first.data()});
    }
    program.call.options = std::move(options);
    program.served = compile_through_relay(*program.real, program.call, program.unservable);
    program.unservable = "one program is compiled twice";
    // NVRTC rejects options at once, and leaves the program in a state of its own.
    if (program.served && program.served->result == kNvrtcInvalidOption) program.served.reset();
    if (program.served) return program.served->result;
  }
  return program.real->call(kCompileProgram, arguments);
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

int get_output(const Program& program, Function function, const Arguments& arguments) {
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

int dispatch(Function function, const Route& route, const Arguments& arguments) {
  void* handle = function == kCreateProgram ? nullptr : arguments[0];
  if (function == kDestroyProgram && handle != nullptr) handle = *static_cast<void**>(handle);
  Program* program = find(handle);
  if (program == nullptr) {
    const Binding& real =
        route.binding != nullptr ? *route.binding : linked_binding(route.version, route.caller);
    return function == kCreateProgram ? create(real, arguments) : real.call(function, arguments);
  }
  switch (function) {
    case kDestroyProgram: {
      const Binding& real = *program->real;
      {
        const auto lock = lock_tables();
        programs().erase(handle);
      }
      return real.call(function, arguments);
    }
    case kCompileProgram: return compile(*program, arguments);
    case kAddNameExpression: return add_name_expression(*program, arguments);
    case kGetLoweredName: return lowered_name(*program, arguments);
    case kSetFlowCallback: return set_flow_callback(*program, arguments);
    default: return get_output(*program, function, arguments);
  }
}

}  // namespace

int answer(Function function, const Route& route, const Arguments& arguments) noexcept {
  try {
    return dispatch(function, route, arguments);
  } catch (const std::exception&) {
    // No exception may reach a C caller.
    return kOutOfMemory;
  }
}

}  // namespace kiln::dropin
