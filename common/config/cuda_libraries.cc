#include "common/config/cuda_libraries.h"

#include <glob.h>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "common/binary/elf.h"

namespace kiln {
namespace {

std::vector<fs::path> libraries_under(const fs::path& folder, const CudaLibrary& kind) {
  std::vector<fs::path> libraries;
  for (const char* inside :
       {".", "lib64", "lib", "targets/*/lib", "lib/*-linux-gnu", "nvidia/cu1[3-9]/lib",
        "nvidia/{}/lib", "cu1[3-9]/lib", "{}/lib", "extras/CUPTI/lib64"}) {
    const std::string pattern =
        fmt::format("{}/{}.so.1[2-9]", replace_all(inside, "{}", kind.folder), kind.stem);
    for (const fs::path& path : matching(folder, pattern)) libraries.push_back(path);
  }
  return libraries;
}

// nvJitLink has a set of symbols for each minor release up to its own.
std::string version_of(const fs::path& library) {
  const MappedFile file(library);
  const Elf elf(file.bytes());
  const Elf::Section* names = elf.find(".dynstr");
  const int major = major_of(library);
  int minors = 0;
  while (names != nullptr && contains(names->data, fmt::format("_{}_{}", major, minors) + '\0'))
    ++minors;
  return minors == 0 ? std::to_string(major) : fmt::format("{}.{}", major, minors - 1);
}

}  // namespace

std::vector<fs::path> matching(const fs::path& folder, std::string_view pattern) {
  std::string escaped;
  for (const char c : folder.string()) {
    if (contains("*?[]{}\\", std::string_view(&c, 1))) escaped += '\\';
    escaped += c;
  }
  glob_t found{};
  ::glob(fmt::format("{}/{}", escaped, pattern).c_str(), 0, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::reverse(paths.begin(), paths.end());
  return paths;
}

std::string build_id(const fs::path& library) {
  const MappedFile file(library);
  try {
    const Elf elf(file.bytes());
    const Elf::Section* note = elf.find(".note.gnu.build-id");
    return note != nullptr ? std::string(note->data) : sha256(file.bytes());
  } catch (const MalformedElf& problem) {
    throw std::runtime_error(
        fmt::format("{} is not a library: {}", library.string(), problem.what()));
  }
}

std::string release_of(const fs::path& library) {
  const std::string name = library.filename();
  const size_t at = name.find(".so.");
  return at == std::string::npos ? "" : name.substr(at + 4);
}

int major_of(const fs::path& library) {
  const std::string release = release_of(library);
  return static_cast<int>(parse_unsigned(release.substr(0, release.find('.'))).value_or(0));
}

fs::path locate_library(const fs::path& path, const CudaLibrary& kind) {
  if (!fs::exists(path))
    throw std::runtime_error(fmt::format("there is no {} at {}", kind.label, path.string()));
  const std::vector<fs::path> libraries =
      fs::is_directory(path) ? libraries_under(path, kind) : std::vector{path};
  if (libraries.empty())
    throw std::runtime_error(fmt::format("there is no {}.so.* under {}", kind.stem, path.string()));
  const fs::path absolute = fs::absolute(libraries[0]);
  fs::path library = fs::canonical(absolute.parent_path()) / absolute.filename();
  if (release_of(library).empty()) library = fs::canonical(absolute);
  if (major_of(library) < 12) {
    throw std::runtime_error(fmt::format("{} is not {} 12 or later ({}.so.12, .13)", path.string(),
                                         kind.label, kind.stem));
  }
  return library;
}

LibraryBuild inspect_library(const fs::path& path, const CudaLibrary& kind) {
  const fs::path library = locate_library(path, kind);
  if (!library.filename().native().starts_with(kind.stem))
    throw std::runtime_error(fmt::format("{} is not {}", path.string(), kind.label));
  const std::string digest = Hasher().add(kind.tool, build_id(library)).finish();
  return {library, to_hex(digest.substr(0, 16)), version_of(library)};
}

std::vector<fs::path> installed_with(const fs::path& library, const char* folder,
                                     std::string_view pattern) {
  const fs::path own = library.parent_path();
  std::vector<fs::path> folders = {own};
  const fs::path wheels = own.parent_path().parent_path();
  if (wheels.filename() == "nvidia") folders.push_back(wheels / folder / "lib");
  // Kiln's private NVRTC belongs with the wheels beside Kiln's own.
  if (const size_t at = own.native().rfind("/kiln/_native/"); at != std::string::npos)
    folders.emplace_back(own.native().substr(0, at) + "/nvidia/cu13/lib");
  std::vector<fs::path> found;
  for (const fs::path& each : folders)
    std::ranges::copy(matching(each, pattern), std::back_inserter(found));
  return found;
}

std::vector<fs::path> search_libraries(std::vector<fs::path> prefixes, const CudaLibrary& kind) {
  std::vector<fs::path> folders;
  const auto add_variable = [](std::vector<fs::path>& paths, const char* name) {
    const std::string value = environment(name);
    for (const std::string_view path : split(value, ':')) paths.emplace_back(path);
  };
  add_variable(prefixes, "PYTHONPATH");
  add_variable(prefixes, "VIRTUAL_ENV");
  add_variable(prefixes, "CONDA_PREFIX");
  for (const fs::path& prefix : prefixes) {
    folders.push_back(prefix);
    const std::vector<fs::path> sites = matching(prefix, "lib*/python3*/*-packages");
    folders.insert(folders.end() - 1, sites.begin(), sites.end());
  }
  // NVIDIA's wheels beside Kiln's own wheel, or in its build folder.
  for (const char* up : {"../../..", ".."}) folders.push_back(own_folder() / up / "nvidia");
  for (const char* name : {"LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"})
    add_variable(folders, name);
  for (const char* folder : {"/usr/local/cuda", "/opt/cuda", "/usr"}) folders.emplace_back(folder);
  folders.push_back(helper_file(kind.tool));

  std::vector<fs::path> libraries;
  for (const fs::path& folder : folders) {
    for (const fs::path& library : libraries_under(folder, kind)) {
      std::error_code unreadable;
      const fs::path path = fs::canonical(library.parent_path(), unreadable) / library.filename();
      if (!unreadable && !has(libraries, path)) libraries.push_back(path);
    }
  }
  return libraries;
}

}  // namespace kiln
