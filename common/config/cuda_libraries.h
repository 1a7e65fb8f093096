// Finds NVIDIA's libraries on this machine, and identifies a build without loading it.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln {

struct CudaLibrary {
  // As people spell it, and as the proto does.
  const char* label;
  const char* tool;
  // Its file is STEM.so.MAJOR, which CUDA 12's wheels put in nvidia/FOLDER/lib.
  const char* stem;
  const char* folder;
  // On PyPI, for CUDA 13.
  const char* package;
};

constexpr CudaLibrary kNvrtc{"NVRTC", "nvrtc", "libnvrtc", "cuda_nvrtc", "nvidia-cuda-nvrtc"};
constexpr CudaLibrary kNvJitLink{"nvJitLink", "nvjitlink", "libnvJitLink", "nvjitlink",
                                 "nvidia-nvjitlink"};
constexpr CudaLibrary kNvFatbin{"nvFatbin", "nvfatbin", "libnvfatbin", "nvfatbin",
                                "nvidia-nvfatbin"};
constexpr CudaLibrary kCupti{"CUPTI", "cupti", "libcupti", "cuda_cupti", "nvidia-cuda-cupti"};

struct LibraryBuild {
  fs::path library;
  // 32 hex digits.
  std::string id;
  // Such as "13.0", or "13" where its symbols do not tell more.
  std::string version;
};

// These two take a library, or a folder such as a toolkit, a wheel's or a lib folder. They throw
// std::runtime_error, saying what is missing.
LibraryBuild inspect_library(const fs::path& path, const CudaLibrary& kind);
fs::path locate_library(const fs::path& path, const CudaLibrary& kind);

// Every one found, best first, in the order that docs/reference/tools/nvrtc.md gives: the wheels of
// the Python environments at `prefixes` or active now, conda, CUDA toolkits, and then Kiln's
// private copy.
std::vector<fs::path> search_libraries(std::vector<fs::path> prefixes, const CudaLibrary& kind);

// The files called `pattern` that were installed together with `library`. `folder` is where CUDA
// 12's wheels have them.
std::vector<fs::path> installed_with(const fs::path& library, const char* folder,
                                     std::string_view pattern);

// The paths under `folder` that match, the last in sort order (the newest release) first.
std::vector<fs::path> matching(const fs::path& folder, std::string_view pattern);
// The GNU build id, or else a digest of the file. Throws std::runtime_error.
std::string build_id(const fs::path& library);
// The text after ".so." in a file's name, and the number that it starts with.
std::string release_of(const fs::path& library);
int major_of(const fs::path& library);

}  // namespace kiln
