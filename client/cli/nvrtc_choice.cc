#include "client/cli/nvrtc_choice.h"

#include <sys/statvfs.h>

#include "client/nvrtc/relay_protocol.h"
#include "common/base/digest.h"
#include "common/base/elf.h"
#include "common/base/per_user.h"
#include "common/base/process.h"
#include "common/base/text.h"

namespace kiln::cli {
namespace {

// Links are not followed: a virtual environment's python is one.
fs::path on_path(const std::string& program) {
  if (contains(program, "/")) return fs::absolute(program);
  const std::string path = environment("PATH");
  for (const std::string_view folder : split(path, ':')) {
    const fs::path candidate = fs::path(folder) / program;
    if (::access(candidate.c_str(), X_OK) == 0) return fs::absolute(candidate);
  }
  return {};
}

// The interpreter itself knows best: shims, user folders and .pth files all change the answer.
std::vector<fs::path> python_folders(const fs::path& program) {
  fs::path python = program.filename().string().starts_with("python")
                        ? program
                        : program.parent_path() / "python3";
  if (::access(python.c_str(), X_OK) != 0 ||
      (python != program && program.parent_path().parent_path() == "/usr"))
    python = on_path("python3");
  if (python.empty()) return {};
  const std::string output =
      run_and_capture({{python, "-c", "import sys; print(*sys.path, sys.prefix, sep='\\n')"},
                       environment_without({})},
                      STDOUT_FILENO)
          .second;
  const std::vector<std::string_view> lines = split(output, '\n');
  return {lines.begin(), lines.end()};
}

struct LinkedNvrtc {
  std::string soname;
  std::vector<fs::path> run_path;
};

// What a compiled program's dynamic section says. The name is empty if it does not link NVRTC.
LinkedNvrtc linked_nvrtc(const fs::path& program) {
  LinkedNvrtc linked;
  try {
    const MappedFile file(program);
    const Elf elf(file.bytes());
    const Elf::Section* tags = elf.find(".dynamic");
    const Elf::Section* names = elf.find(".dynstr");
    for (size_t at = 0; tags && names && at < tags->data.size(); at += sizeof(Elf64_Dyn)) {
      const auto tag = load_at<Elf64_Dyn>(tags->data, at);
      if (tag.d_tag != DT_NEEDED && tag.d_tag != DT_RUNPATH && tag.d_tag != DT_RPATH) continue;
      std::string_view text = names->data.substr(tag.d_un.d_val);
      text = text.substr(0, text.find('\0'));
      if (tag.d_tag == DT_NEEDED && text.starts_with("libnvrtc.so.")) linked.soname = text;
      for (const std::string_view folder : split(tag.d_tag == DT_NEEDED ? "" : text, ':')) {
        linked.run_path.emplace_back(
            replace_all(folder, "$ORIGIN", fs::canonical(program).parent_path().native()));
      }
    }
  } catch (const std::exception&) {
    // A script.
    return {};
  }
  return linked;
}

void link_entries(const fs::path& from, const fs::path& into, const fs::path& except) {
  fs::create_directories(into);
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    if (entry.path().filename() != except)
      fs::create_symlink(entry.path(), into / entry.path().filename());
  }
}

// CuPy and others find CUDA's headers and tools from the resolved path of the loaded libnvrtc.
// So a copy of the drop-in lies in a tree of links that mirrors the real library's.
fs::path mirrored_drop_in(const NvrtcInstallation& real, const fs::path& drop_in) {
  const fs::path lib = real.library.parent_path();
  const std::string bytes = read_file(drop_in);
  const std::string key =
      Hasher().add("real", real.library.native()).add("id", real.id).add("drop-in", bytes).finish();
  const fs::path mirror = runtime_folder() / ("nvrtc-" + to_hex(key.substr(0, 8)));
  const fs::path inside = lib.filename() / drop_in.filename();
  struct statvfs mount {};
  if (::statvfs(mirror.parent_path().c_str(), &mount) != 0 || (mount.f_flag & ST_NOEXEC) != 0)
    return drop_in;
  if (fs::exists(mirror / inside)) return mirror / inside;

  const ScopedPath partial(partial_path(mirror));
  link_entries(lib.parent_path(), partial.path(), lib.filename());
  link_entries(lib, partial.path() / lib.filename(), drop_in.filename());
  fs::create_symlink(real.library, partial.path() / lib.filename() / dropin::kRealLibraryLink);
  write_file(partial.path() / inside, bytes);
  // This fails where another process was first.
  ::rename(partial.path().c_str(), mirror.c_str());
  return fs::exists(mirror / inside) ? mirror / inside : drop_in;
}

}  // namespace

NvrtcInstallation nvrtc_for(const std::vector<std::string>& command) {
  const fs::path program = on_path(command.empty() ? "python3" : command[0]);
  const LinkedNvrtc linked = linked_nvrtc(program);
  if (linked.soname.empty()) {
    const std::vector<fs::path> found = search_nvrtc(python_folders(program));
    if (!found.empty()) return inspect_nvrtc(found[0]);
    throw std::runtime_error("no NVRTC was found; name the program's with --nvrtc");
  }
  // As the dynamic loader would, this looks at the library path before any Python's wheels.
  const std::string library_path = environment("LD_LIBRARY_PATH");
  const std::vector<std::string_view> given = split(library_path, ':');
  std::vector<fs::path> folders(given.begin(), given.end());
  folders.insert(folders.end(), linked.run_path.begin(), linked.run_path.end());
  for (const fs::path& library : search_nvrtc(folders)) {
    if (library.filename() == linked.soname) return inspect_nvrtc(library);
  }
  throw std::runtime_error(linked.soname + " was not found; name it with --nvrtc");
}

fs::path stage_drop_in(const NvrtcInstallation& real, const fs::path& scratch) {
  fs::path drop_in = helper_file(fmt::format("libnvrtc.so.{}", real.major));
  if (!fs::exists(drop_in)) throw std::runtime_error("there is no drop-in at " + drop_in.string());
  try {
    drop_in = mirrored_drop_in(real, drop_in);
  } catch (const std::runtime_error&) {
    // The installed one does as well for most programs.
  }
  // LD_PRELOAD is split at these.
  if (drop_in.native().find_first_of(" :") == std::string::npos) return drop_in;
  fs::create_symlink(drop_in, scratch / drop_in.filename());
  return scratch / drop_in.filename();
}

}  // namespace kiln::cli
