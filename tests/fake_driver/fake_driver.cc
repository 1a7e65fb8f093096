// A libcuda.so.1 with no GPU behind it, for tests of what Kiln asks of the driver.
//   FAKE_CUDA_GPUS     compute capability and SM count of each GPU: "90:114,86:72"
//   FAKE_CUDA_VERSION  what cuDriverGetVersion gives (13000)
//   FAKE_CUDA_LOG      a file that gets a line for each attribute set, launch, wait and unload
// Streams 100 + N, 200 + N and so on belong to GPU N. An address is on GPU N if its bits from the
// 40th up are N + 1, and in pinned host memory of the last GPU if they are 0.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "tests/fake_driver/fake_driver.h"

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

constexpr int kInvalidContext = 201;
constexpr int kInvalidHandle = 400;
constexpr int kCaptureUnsupported = 900;

// The default streams belong to the current context.
intptr_t context_of(uintptr_t stream) {
  return stream <= 2 ? contexts.back() : static_cast<intptr_t>(stream % 100 + 1);
}

std::string stream_name(uintptr_t stream) {
  return std::to_string(stream) + " on " + std::to_string(context_of(stream) - 1);
}

// A library, its kernels and their functions share one handle. So do a graph and its one launch.
intptr_t last_library = 0;
std::set<intptr_t> libraries;
std::map<uintptr_t, intptr_t> captures;

struct Event {
  intptr_t context;
  std::string stream;
};

}  // namespace

extern "C" {

int cuInit() { return gpus().empty() ? 100 : 0; }
int cuGetErrorName(int, const char** name) { return *name = "CUDA_ERROR_FAKE", 0; }
int cuDeviceGetCount(int* count) { return *count = static_cast<int>(gpus().size()), 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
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
  std::map<int, int> known = {{75, gpu.sm / 10}, {76, gpu.sm % 10}, {16, gpu.sm_count}};
  known[97] = std::map<int, int>{{86, 101376}, {89, 101376}, {90, 232448}}[gpu.sm];
  return *value = known[id], 0;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) { return *context = device + 1, 0; }
int cuCtxGetCurrent(intptr_t* context) { return *context = contexts.back(), 0; }
int cuCtxPushCurrent_v2(intptr_t context) { return contexts.push_back(context), 0; }
int cuCtxPopCurrent_v2() { return contexts.pop_back(), 0; }
int cuStreamGetCtx(uintptr_t stream, intptr_t* context) { return *context = context_of(stream), 0; }

int cuCtxGetDevice(int* device) {
  if (contexts.back() == 0) return kInvalidContext;
  return *device = static_cast<int>(contexts.back() - 1), 0;
}

int cuPointerGetAttributes(unsigned count, const int* ids, int** values, uint64_t address) {
  const int device = static_cast<int>(address >> 40) - 1;
  std::map<int, int> known = {{2, device < 0 ? 1 : 2},
                              {9, device < 0 ? static_cast<int>(gpus().size()) - 1 : device}};
  for (unsigned i = 0; i < count; ++i) *values[i] = known[ids[i]];
  return 0;
}

int cuLibraryLoadData(intptr_t* library) { return libraries.insert(*library = ++last_library), 0; }
int cuLibraryGetKernel(intptr_t* kernel, intptr_t library) { return *kernel = library, 0; }
int cuKernelGetFunction(intptr_t* function, intptr_t kernel) { return *function = kernel, 0; }

// This spoils any capture in progress.
int cuLibraryUnload(intptr_t library) {
  log_file() << "unload " << library << "\n";
  for (auto& capture : captures) capture.second = -1;
  return libraries.erase(library), 0;
}

int cuStreamBeginCapture_v2(uintptr_t stream) { return captures[stream] = 0, 0; }
int cuStreamIsCapturing(uintptr_t stream, int* status) {
  return *status = captures.contains(stream) ? 1 : 0, 0;
}
int cuStreamEndCapture(uintptr_t stream, intptr_t* graph) {
  return *graph = captures.extract(stream).mapped(), 0;
}
int cuGraphLaunch(intptr_t graph) { return libraries.contains(graph) ? 0 : kInvalidHandle; }

int cuEventCreate(Event** event) {
  if (contexts.back() == 0) return kInvalidContext;
  return *event = new Event{contexts.back()}, 0;
}

int cuEventRecord(Event* event, uintptr_t stream) {
  if (event->context != context_of(stream)) return kInvalidHandle;
  return event->stream = stream_name(stream), 0;
}

int cuStreamWaitEvent(uintptr_t stream, const Event* event) {
  if (context_of(stream) == 0) return kInvalidContext;
  if (captures.contains(stream)) return kCaptureUnsupported;
  log_file() << stream_name(stream) << " waits for " << event->stream << "\n";
  return 0;
}

int cuEventDestroy_v2(Event* event) { return delete event, 0; }

// Every bit of the map is set.
int cuTensorMapEncodeTiled(void* map, int type, unsigned rank, void*, const uint64_t* shape,
                           const uint64_t* strides) {
  if (contexts.back() == 0) return kInvalidContext;
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || shape[0] == 0) return kInvalidValue;
  std::ofstream log = log_file();
  log << "map type=" << type << " " << shape[0];
  for (unsigned i = 1; i < rank; ++i) log << " " << shape[i] << ":" << strides[i - 1];
  log << " on " << contexts.back() - 1 << "\n";
  return std::memset(map, 0xff, 128), 0;
}

int cuKernelSetAttribute(int id, int value, void*, int device) {
  log_file() << "set " << id << "=" << value << " on " << device << "\n";
  return 0;
}

int cuLaunchKernelEx(const Config* config, intptr_t function, const float** arguments) {
  if (captures.contains(config->stream) && captures[config->stream] == 0)
    captures[config->stream] = function;
  std::ofstream log = log_file();
  log << "launch grid=" << config->grid[0] << " block=" << config->block[0]
      << " smem=" << config->shared;
  for (unsigned i = 0; i < config->count; ++i)
    log << " attribute" << config->attributes[i].id << "=" << config->attributes[i].value[0];
  if (arguments != nullptr) log << " first=" << *arguments[0];
  if (config->stream != 0) log << " stream=" << config->stream;
  log << " on " << contexts.back() - 1 << "\n";
  return 0;
}

}  // extern "C"
