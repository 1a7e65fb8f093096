#include "common/nvrtc/library.h"

namespace kiln {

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
  invoke("nvrtcGet" + what + "Size", program, &size);
  std::string bytes(size, '\0');
  if (size > 0) invoke("nvrtcGet" + what, program, bytes.data());
  return bytes;
}

}  // namespace kiln
