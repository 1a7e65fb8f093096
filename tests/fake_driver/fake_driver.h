// What the files of the fake driver share.
#pragma once

#include <cstdlib>
#include <fstream>

constexpr int kInvalidValue = 1;

extern "C" int cuDeviceGetAttribute(int* value, int id, int device);

// The file that FAKE_CUDA_LOG names.
inline std::ofstream log_file() {
  const char* path = std::getenv("FAKE_CUDA_LOG");
  return std::ofstream(path != nullptr ? path : "/dev/null", std::ios::app);
}
