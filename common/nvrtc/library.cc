#include "common/nvrtc/library.h"

#include <dlfcn.h>

namespace kiln {

NvrtcLibrary::NvrtcLibrary(const std::string& path)
    : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw std::runtime_error(::dlerror());
}

void* NvrtcLibrary::symbol(const char* name) const { return ::dlsym(handle_, name); }

NvrtcOutput NvrtcLibrary::compile(const NvrtcCall& call) const {
  NvrtcOutput output;
  void* program = nullptr;
  output.result = invoke("nvrtcCreateProgram", &program, call.source.c_str(), call.name.c_str(),
                         static_cast<int>(call.header_names.size()),
                         c_strings(call.header_texts).data(), c_strings(call.header_names).data());
  if (output.result != kNvrtcSuccess) return output;
  for (const std::string& expression : call.name_expressions) {
    invoke("nvrtcAddNameExpression", program, expression.c_str());
  }
  output.result = invoke("nvrtcCompileProgram", program, static_cast<int>(call.options.size()),
                         c_strings(call.options).data());
  output.log = fetch(program, "ProgramLog");
  output.cubin = fetch(program, "CUBIN");
  output.ptx = fetch(program, "PTX");
  output.lto_ir = fetch(program, "LTOIR");
  if (output.result == kNvrtcSuccess) {
    for (const std::string& expression : call.name_expressions) {
      const char* lowered = nullptr;
      invoke("nvrtcGetLoweredName", program, expression.c_str(), &lowered);
      output.lowered_names.emplace_back(lowered == nullptr ? "" : lowered);
    }
  }
  invoke("nvrtcDestroyProgram", &program);
  return output;
}

std::vector<int> NvrtcLibrary::architectures() const {
  int count = 0;
  invoke("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> architectures(static_cast<size_t>(count));
  invoke("nvrtcGetSupportedArchs", architectures.data());
  return architectures;
}

std::string NvrtcLibrary::fetch(void* program, const std::string& what) const {
  size_t size = 0;
  invoke(("nvrtcGet" + what + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  if (size > 0) invoke(("nvrtcGet" + what).c_str(), program, bytes.data());
  return bytes;
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace kiln
