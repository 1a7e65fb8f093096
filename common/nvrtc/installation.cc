#include "common/nvrtc/installation.h"

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/config/cuda_libraries.h"
#include "common/config/per_user.h"
#include "common/config/private_files.h"
#include "common/nvrtc/library.h"

namespace kiln {
namespace {

fs::path builtins_of(const fs::path& library, int major) {
  const std::string stem = contains(library.filename().string(), ".alt.") ? "libnvrtc-builtins.alt"
                                                                          : "libnvrtc-builtins";
  std::vector<fs::path> found =
      matching(library.parent_path(), fmt::format("{}.so.{}.*", stem, major));
  std::erase_if(found, [](const fs::path& path) {
    return split(release_of(path), '.').size() != 2 || !fs::exists(path);
  });
  if (found.size() > 1) {
    // Several minor releases share the folder; the library names the one that it loads.
    const MappedFile file(library);
    std::erase_if(found, [&](const fs::path& path) {
      return !contains(file.bytes(), path.filename().string());
    });
  }
  if (found.empty()) {
    throw std::runtime_error(fmt::format("the builtins library {}.so.{}.* is missing from {}", stem,
                                         major, library.parent_path().string()));
  }
  return found[0];
}

bool is_usable(const fs::path& library) {
  try {
    inspect_nvrtc(library);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::vector<fs::path> headers_beside(const fs::path& library) {
  const fs::path root = library.parent_path().parent_path();
  // CUDA 12's wheels have a folder for each package.
  if (root.filename() == "cuda_nvrtc") {
    std::vector<fs::path> folders;
    for (const char* package : {"cuda_runtime", "cuda_cccl", "cuda_nvcc"}) {
      const fs::path folder = root.parent_path() / package / "include";
      if (fs::is_directory(folder)) folders.push_back(folder);
    }
    return folders;
  }
  for (const char* marker : {"targets/*/include/cuda_fp16.h", "include/cuda_fp16.h"}) {
    for (const fs::path& header : matching(root, marker)) {
      const fs::path folder = fs::canonical(header.parent_path());
      if (fs::is_directory(folder / "cccl")) return {folder, folder / "cccl"};
      return {folder};
    }
  }
  return {};
}

// Only Kiln's wheel has a private NVRTC. See cmake/PrivateNvrtc.cmake.
fs::path private_nvrtc() { return helper_file("nvrtc"); }

// Splits the headers into parts as NVIDIA's wheels do, so that each part can be used alone.
void unpack_headers(const fs::path& library, const fs::path& into) {
  // Unpack locally first: most headers are CCCL's, which is installed already, and `into` may be on
  // a slow network.
  const ScopedPath all(partial_path(runtime_folder() / "headers"));
  const int result = NvrtcLibrary(library).invoke("nvrtcInstallBundledHeaders", all.path().c_str(),
                                                  0U, static_cast<const char**>(nullptr));
  if (result != kNvrtcSuccess) throw std::runtime_error("NVRTC could not unpack its headers");
  fs::remove_all(all.path() / "cccl");

  const ScopedPath partial(partial_path(into));
  fs::create_directories(partial.path() / "compiler");
  fs::copy(all.path(), partial.path() / "runtime", fs::copy_options::recursive);
  fs::rename(partial.path() / "runtime/crt", partial.path() / "compiler/crt");
  // This fails where another process was first.
  ::rename(partial.path().c_str(), into.c_str());
}

fs::path cache_or_runtime_folder() {
  fs::path folder = user_cache_folder();
  if (folder.empty()) return runtime_folder();
  create_private_folders(folder);
  return folder;
}

// Returns the folder of the private NVRTC's bundled headers, and unpacks them on first use. Returns
// nullopt if there is nowhere to write.
std::optional<fs::path> bundled_headers() {
  for (const auto parent : {cache_or_runtime_folder, runtime_folder}) {
    try {
      const NvrtcInstallation own = inspect_nvrtc(private_nvrtc());
      const fs::path folder = parent() / ("headers-" + own.id);
      if (!fs::exists(folder)) unpack_headers(own.library, folder);
      return fs::canonical(folder);
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

NvrtcInstallation inspect_nvrtc(const fs::path& path) {
  NvrtcInstallation installation{.library = locate_library(path, kNvrtc)};
  installation.major = major_of(installation.library);
  installation.builtins = builtins_of(installation.library, installation.major);
  const std::string digest = Hasher()
                                 .add("nvrtc", build_id(installation.library))
                                 .add("builtins", build_id(installation.builtins))
                                 .finish();
  installation.id = to_hex(digest.substr(0, 16));
  return installation;
}

std::vector<fs::path> include_folders_of(const fs::path& library) {
  std::vector<fs::path> folders = headers_beside(library);
  const fs::path own = private_nvrtc();
  if (!fs::is_directory(own)) return folders;
  // Kiln's own headers replace only a part that is missing entirely: CCCL suits any NVRTC, but
  // CUDA's headers of two releases do not mix.
  const auto lacks = [&](const char* header) {
    return std::ranges::none_of(folders, [&](const fs::path& folder) {
      std::error_code unreadable;
      return fs::exists(folder / header, unreadable);
    });
  };
  if (lacks("cuda_fp16.h")) folders.push_back(own / "include");
  if (lacks("cuda/std/version")) folders.push_back(own / "include/cccl");
  for (const auto& [header, part] :
       {std::pair{"cooperative_groups.h", "runtime"}, {"crt/mma.h", "compiler"}}) {
    if (!lacks(header)) continue;
    if (const std::optional<fs::path> bundled = bundled_headers())
      folders.push_back(*bundled / part);
  }
  return folders;
}

std::vector<fs::path> search_nvrtc(std::vector<fs::path> prefixes) {
  std::vector<fs::path> libraries = search_libraries(std::move(prefixes), kNvrtc);
  std::stable_partition(libraries.begin(), libraries.end(), is_usable);
  return libraries;
}

}  // namespace kiln
