// Finds NVIDIA's libraries on this machine, and identifies a build without loading it.
#pragma once

#include <vector>

#include "common/base/files.h"

namespace kiln {

struct CudaLibrary {
  // `label` is the name for messages, and `tool` is the name in the API.
  const char* label;
  const char* tool;
  // The library's file is `stem`.so.MAJOR, which CUDA 12's wheels put in nvidia/`folder`/lib.
  const char* stem;
  const char* folder;
  // The name of the PyPI package for CUDA 13.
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
  // Such as "13.0", or "13" if the library's symbols do not show the minor version.
  std::string version;
};

// For both functions, `path` is a library, or a folder that holds one, such as a CUDA toolkit, a
// wheel's folder or a lib folder. On failure they throw a std::runtime_error that says what is
// missing.
LibraryBuild inspect_library(const fs::path& path, const CudaLibrary& kind);
fs::path locate_library(const fs::path& path, const CudaLibrary& kind);

// Returns every library of this kind that is found, best first, in the order that
// docs/reference/tools/nvrtc.md gives: the wheels of the active Python environment and of the
// environments at `prefixes`, conda, CUDA toolkits, and then Kiln's private copy.
std::vector<fs::path> search_libraries(std::vector<fs::path> prefixes, const CudaLibrary& kind);

// Returns the files that match the glob `pattern` and were installed together with `library`. CUDA
// 12's wheels have those files in nvidia/`folder`/lib.
std::vector<fs::path> installed_with(const fs::path& library, const char* folder,
                                     std::string_view pattern);

// Returns the paths under `folder` that match the glob `pattern`, in reverse sort order, which puts
// the newest release first.
std::vector<fs::path> matching(const fs::path& folder, std::string_view pattern);
// Returns the library's GNU build id, or a digest of the file if it has none. Throws
// std::runtime_error.
std::string build_id(const fs::path& library);
// release_of() returns the text after ".so." in the file's name, or "". major_of() returns the
// number that this text starts with, or 0.
std::string release_of(const fs::path& library);
int major_of(const fs::path& library);

}  // namespace kiln
