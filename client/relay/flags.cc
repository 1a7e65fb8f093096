#include "client/relay/flags.h"

namespace kiln::cli {
namespace {

// Symbolic links are not followed, since a virtual environment's python is a link.
fs::path on_path(const std::string& program) {
  if (contains(program, "/")) return fs::absolute(program);
  const std::string path = environment("PATH");
  for (const std::string_view folder : split(path, ':')) {
    const fs::path candidate = fs::path(folder) / program;
    if (::access(candidate.c_str(), X_OK) == 0) return fs::absolute(candidate);
  }
  return {};
}

}  // namespace

std::vector<fs::path> RunFlags::python_prefixes() const {
  std::vector<fs::path> prefixes;
  for (const std::string& program :
       {command.empty() ? "python3" : command[0], std::string("python3")}) {
    const fs::path prefix = on_path(program).parent_path().parent_path();
    // The system's prefix comes last in any case.
    if (prefix.has_relative_path() && prefix != "/usr") prefixes.push_back(prefix);
  }
  return prefixes;
}

}  // namespace kiln::cli
