// The file that FAKE_CUDA_LOG names.
#pragma once

#include <cstdlib>
#include <fstream>

inline std::ofstream log_file() {
  const char* path = std::getenv("FAKE_CUDA_LOG");
  return std::ofstream(path != nullptr ? path : "/dev/null", std::ios::app);
}
