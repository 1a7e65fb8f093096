// An NVRTC of a release that does not exist: the real one, with one option taken out or put in.
// It is linked to no NVRTC. The real one lies beside it as `real`, and the link `change` names
// the option, after a + or a -.
#include <dlfcn.h>
#include <unistd.h>

#include <string>
#include <vector>

namespace {

std::string beside(const char* name) {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&beside), &info);
  const std::string path = info.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + name;
}

// A link's text, since a worker can open no file.
std::string read_change() {
  char text[256] = {};
  return ::readlink(beside("change").c_str(), text, sizeof text - 1) > 0 ? text : "-";
}

void* const kReal = ::dlopen(beside("real").c_str(), RTLD_LAZY);
const std::string kChange = read_change();

template <class... Arguments>
long call_real(const char* name, Arguments... arguments) {
  return reinterpret_cast<long (*)(Arguments...)>(::dlsym(kReal, name))(arguments...);
}

}  // namespace

extern "C" long nvrtcCompileProgram(void* program, int count, const char* const* given) {
  std::vector<const char*> options(given, given + count);
  std::erase_if(options, [](const char* option) { return kChange.substr(1) == option; });
  if (kChange[0] == '+') options.push_back(kChange.c_str() + 1);
  return call_real("nvrtcCompileProgram", program, static_cast<int>(options.size()),
                   options.data());
}

#define FORWARD(name)                                                          \
  extern "C" long name(void* a, void* b, void* c, void* d, void* e, void* f) { \
    return call_real(#name, a, b, c, d, e, f);                                 \
  }
FORWARD(nvrtcVersion)
FORWARD(nvrtcCreateProgram)
FORWARD(nvrtcDestroyProgram)
FORWARD(nvrtcAddNameExpression)
FORWARD(nvrtcGetLoweredName)
FORWARD(nvrtcGetNumSupportedArchs)
FORWARD(nvrtcGetSupportedArchs)
FORWARD(nvrtcSetPCHHeapSize)
FORWARD(nvrtcGetPCHCreateStatus)
FORWARD(nvrtcGetPCHHeapSizeRequired)
FORWARD(nvrtcGetErrorString)
FORWARD(nvrtcGetProgramLog)
FORWARD(nvrtcGetProgramLogSize)
FORWARD(nvrtcGetCUBIN)
FORWARD(nvrtcGetCUBINSize)
FORWARD(nvrtcGetPTX)
FORWARD(nvrtcGetPTXSize)
FORWARD(nvrtcGetLTOIR)
FORWARD(nvrtcGetLTOIRSize)
FORWARD(nvrtcGetOptiXIR)
FORWARD(nvrtcGetOptiXIRSize)
