// The fake driver's modules and functions, for tests of `kiln run --as`. Every function has 32
// registers and 1 KiB of static shared memory.
//   FAKE_CUDA_LINKED   a file that cuLinkComplete gives as its cubin; without it, links fail
#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <cstring>
#include <iterator>
#include <map>
#include <string>

#include "tests/fake_driver/fake_driver.h"

namespace {

constexpr int kInvalidPtx = 218;
constexpr int kNotFound = 500;
constexpr int kStaticSharedBytes = 1024;
constexpr int kMaxDynamicSharedBytes = 8;

intptr_t last_handle = 1000;
std::map<intptr_t, int> opted_in;

int dynamic_shared_bytes_allowed(intptr_t function) {
  return opted_in.contains(function) ? opted_in[function] : 48128;
}

// Such as "sm_90", ".target sm_89" or "fatbin".
std::string describe(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) {
    Elf64_Ehdr header;
    std::memcpy(&header, image, sizeof header);
    const unsigned shift = header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
    return "sm_" + std::to_string((header.e_flags >> shift) & 0xffU);
  }
  const char* target = std::strstr(image, ".target ");
  return target != nullptr ? std::string(target, std::strcspn(target, ",\n")) : "fatbin";
}

}  // namespace

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags) {
  void* own = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  for (const char* suffix :
       {flags == 2 ? "_ptsz" : "-", version >= 14000 ? "_v3" : "-", "_v2", ""}) {
    *function = ::dlsym(own, (name + std::string(suffix)).c_str());
    if (*function != nullptr) return 0;
  }
  return kNotFound;
}

int cuModuleLoadData(intptr_t* module, const char* image) {
  log_file() << "load " << describe(image) << "\n";
  return *module = ++last_handle, 0;
}

int cuModuleGetFunction(intptr_t* function) { return *function = ++last_handle, 0; }
int cuFuncGetName(const char** name) { return *name = "_Z4tilePf", 0; }

int cuFuncGetAttribute(int* value, int id, intptr_t function) {
  std::map<int, int> known = {{0, 1024}, {1, kStaticSharedBytes}, {4, 32}};
  known[kMaxDynamicSharedBytes] = dynamic_shared_bytes_allowed(function);
  return *value = known[id], 0;
}

int cuFuncSetAttribute(intptr_t function, int id, int value) {
  int limit = 0;
  cuDeviceGetAttribute(&limit, 97, 0);
  if (id != kMaxDynamicSharedBytes) return 0;
  if (value + kStaticSharedBytes > limit) return kInvalidValue;
  return opted_in[function] = value, 0;
}

int cuLaunchKernel(intptr_t function, unsigned grid, unsigned, unsigned, unsigned block, unsigned,
                   unsigned, int shared) {
  if (grid == 0 || shared > dynamic_shared_bytes_allowed(function)) return kInvalidValue;
  log_file() << "launch grid=" << grid << " block=" << block << " smem=" << shared << "\n";
  return 0;
}

int cuLaunchKernel_ptsz() { return log_file() << "launch on the thread's stream\n", 0; }
// A later release's form of the call.
int cuLaunchKernel_v3() { return 0; }
int cuLaunchCooperativeKernel(intptr_t, unsigned grid) { return grid > 114 * 4 ? 720 : 0; }
int cuGraphAddKernelNode_v2() { return 0; }
int cuGraphAddNode_v2() { return 0; }

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, intptr_t, int threads) {
  return *blocks = 2048 / threads, 0;
}

int cuLinkCreate_v2(unsigned, const int*, const intptr_t* target) {
  log_file() << "link for " << *target << "\n";
  return std::getenv("FAKE_CUDA_LINKED") != nullptr ? 0 : kInvalidPtx;
}
int cuLinkAddData_v2() { return 0; }
int cuLinkDestroy() { return 0; }

int cuLinkComplete(void*, const char** cubin, size_t* size) {
  static std::string bytes;
  std::ifstream file(std::getenv("FAKE_CUDA_LINKED"), std::ios::binary);
  bytes.assign(std::istreambuf_iterator<char>(file), {});
  return *cubin = bytes.data(), *size = bytes.size(), 0;
}

}  // extern "C"
