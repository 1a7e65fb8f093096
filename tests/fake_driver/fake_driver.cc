// A libcuda.so.1 with no GPU behind it, for tests of what Kiln asks of the driver.
//   FAKE_CUDA_GPUS     compute capability and SM count of each GPU: "90:114,86:72"
//   FAKE_CUDA_VERSION  what cuDriverGetVersion gives (13000)
//   FAKE_CUDA_LOG      a file that gets a line for each attribute set and each launch
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace {

struct Gpu {
  int sm = 0;
  int sm_count = 0;
};

std::vector<Gpu> gpus() {
  const char* listed = std::getenv("FAKE_CUDA_GPUS");
  std::istringstream text(listed != nullptr ? listed : "");
  std::vector<Gpu> all;
  char separator = 0;
  for (Gpu gpu; text >> gpu.sm >> separator >> gpu.sm_count; text >> separator) all.push_back(gpu);
  return all;
}

std::ofstream log_file() {
  const char* path = std::getenv("FAKE_CUDA_LOG");
  return std::ofstream(path != nullptr ? path : "/dev/null", std::ios::app);
}

struct Attribute {
  int id;
  alignas(8) unsigned value[16];
};

struct Config {
  unsigned grid[3], block[3], shared;
  uintptr_t stream;
  const Attribute* attributes;
  unsigned count;
};

// A context is its device's ordinal plus one.
thread_local std::vector<intptr_t> contexts = {0};

}  // namespace

extern "C" {

int cuInit() { return gpus().empty() ? 100 : 0; }
int cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR_FAKE", 0; }
int cuDeviceGetCount(int* count) { return *count = static_cast<int>(gpus().size()), 0; }
int cuDeviceGetName(char* name, size_t, int device) {
  return std::snprintf(name, 32, "Fake GPU %d", device), 0;
}

int cuDriverGetVersion(int* version) {
  const char* given = std::getenv("FAKE_CUDA_VERSION");
  return *version = given != nullptr ? std::stoi(given) : 13000, 0;
}

// Limits that are given as 0 come from Kiln's table.
int cuDeviceGetAttribute(int* value, int id, int device) {
  const Gpu gpu = gpus().at(static_cast<size_t>(device));
  return *value = std::map<int, int>{{75, gpu.sm / 10}, {76, gpu.sm % 10}, {16, gpu.sm_count}}[id],
         0;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) { return *context = device + 1, 0; }
int cuCtxGetCurrent(intptr_t* context) { return *context = contexts.back(), 0; }
int cuCtxGetDevice(int* device) { return *device = static_cast<int>(contexts.back() - 1), 0; }
int cuCtxPushCurrent_v2(intptr_t context) { return contexts.push_back(context), 0; }
int cuCtxPopCurrent_v2() { return contexts.pop_back(), 0; }
// Stream 100 + N belongs to device N.
int cuStreamGetCtx(intptr_t stream, intptr_t* context) { return *context = stream - 99, 0; }
int cuLibraryLoadData(intptr_t* library) { return *library = 1, 0; }
int cuLibraryUnload() { return 0; }
int cuLibraryGetKernel(intptr_t* kernel) { return *kernel = 2, 0; }
int cuKernelGetFunction(intptr_t* function) { return *function = 3, 0; }

int cuKernelSetAttribute(int id, int value, void*, int device) {
  log_file() << "set " << id << "=" << value << " on " << device << "\n";
  return 0;
}

int cuLaunchKernelEx(const Config* config, void*, const float** arguments) {
  std::ofstream log = log_file();
  log << "launch grid=" << config->grid[0] << " block=" << config->block[0]
      << " smem=" << config->shared;
  for (unsigned i = 0; i < config->count; ++i)
    log << " attribute" << config->attributes[i].id << "=" << config->attributes[i].value[0];
  if (arguments != nullptr) log << " first=" << *arguments[0];
  log << " on " << contexts.back() - 1 << "\n";
  return 0;
}

}  // extern "C"
