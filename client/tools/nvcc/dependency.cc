#include "client/tools/nvcc/dependency.h"

#include "client/cpp/roots.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::nvcc {
namespace {

constexpr char kBeforeSecond = '\x03';

std::string content_state(const std::string& path) {
  const ResolvedPath file = Resolver().resolve(path);
  if (file.error != 0) return file.error == EACCES ? "forbidden" : "absent";
  if (!S_ISREG(file.status.mode)) return S_ISDIR(file.status.mode) ? "folder" : "special";
  try {
    return user_digests().digest(file, UINT64_MAX).sha256;
  } catch (const std::system_error& problem) {
    if (problem.code() != std::errc::permission_denied) throw;
    return "forbidden";
  }
}

std::string listing_state(const std::string& path) {
  std::error_code ignored;
  std::set<std::string> names;
  for (const fs::path& entry : fs::directory_iterator(path, ignored))
    names.insert(entry.filename());
  return join(names, "/");
}

std::string time_state(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? std::to_string(status.st_mtim.tv_sec) : "";
}

std::string real_path_state(const std::string& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

std::string program_state(const std::string& name, const Invocation& invocation) {
  std::vector<std::string> folders = search_path(invocation);
  // nvcc puts its own first.
  folders.emplace(folders.begin(), folder_of(invocation.absolute(invocation.program)));
  for (const std::string& folder : folders) {
    const std::string path = invocation.absolute(absolute_in(folder, name));
    if (::access(path.c_str(), X_OK) == 0) return real_path_state(path) + content_state(path);
  }
  return "";
}

}  // namespace

std::string dependency(Aspect aspect, std::string_view text, std::string_view second) {
  std::string made = std::string(1, static_cast<char>(aspect)).append(text);
  return second.empty() ? made : made.append(1, kBeforeSecond).append(second);
}

std::string state_of(std::string_view dependency, const Invocation& invocation) {
  const auto aspect = static_cast<Aspect>(dependency.at(0));
  std::string text = invocation.folders.expand(dependency.substr(1));
  std::string second;
  if (const size_t at = text.find(kBeforeSecond); at != std::string::npos) {
    second = text.substr(at + 1);
    text.resize(at);
  }
  switch (aspect) {
    case Aspect::kContent: return content_state(invocation.absolute(text));
    case Aspect::kListing: return listing_state(invocation.absolute(text));
    case Aspect::kModificationTime: return time_state(invocation.absolute(text));
    case Aspect::kEqualTimes:
      return time_state(invocation.absolute(text)) == time_state(invocation.absolute(second))
                 ? "equal"
                 : "";
    case Aspect::kVariable:
      return invocation.variables.contains(text) ? "=" + invocation.variable(text) : "";
    case Aspect::kProgram: return program_state(text, invocation);
    case Aspect::kSpelling:
      return !second.empty() && is_within(text, second) ? "in" + text.substr(second.size())
                                                        : "at" + text;
    case Aspect::kRealPath: return real_path_state(invocation.absolute(text));
    case Aspect::kWorkingDirectory:
      return invocation.working_directory + '\0' + real_path_state(invocation.working_directory);
  }
  throw std::runtime_error("its manifest is from a later release of Kiln");
}

FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? FileStamp::of(status) : FileStamp{};
}

std::vector<std::string> search_path(const Invocation& invocation) {
  const std::string path = ":" + invocation.variable("PATH") + ":";
  // An empty entry is the working directory.
  const std::string spelt_out = replace_all(path, "::", ":.:");
  const std::vector<std::string_view> folders = split(spelt_out, ':');
  return {folders.begin(), folders.end()};
}

}  // namespace kiln::nvcc
