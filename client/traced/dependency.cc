#include "client/traced/dependency.h"

#include "client/sdk/cpp/roots.h"
#include "client/traced/host_machine.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::traced {
namespace {

constexpr char kBetweenTexts = '\x03';
// A compile that reads a larger file is not cached.
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 30U;

std::string real_path_state(const ResolvedPath& file) { return file.error == 0 ? file.path : ""; }

std::string spelling_state(const std::vector<std::string_view>& folders) {
  const bool is_inside = folders.size() > 1 && is_within(folders[0], folders[1]);
  return is_inside ? fmt::format("in{}", folders[0].substr(folders[1].size()))
                   : fmt::format("at{}", folders.at(0));
}

}  // namespace

std::string dependency(Aspect aspect, std::string_view text) {
  return std::string(1, static_cast<char>(aspect)).append(text);
}

std::string dependency_of_all(Aspect aspect, const Words& texts) {
  return dependency(aspect, join(texts, {&kBetweenTexts, 1}));
}

ResolvedPath StateReader::resolve(std::string_view path) {
  return resolver_.resolve(invocation_.absolute(path));
}

std::string StateReader::content_state(const ResolvedPath& file) {
  if (file.error == ENOENT || file.error == ENOTDIR) return "absent";
  if (file.error != 0) return fmt::format("error {}", file.error);
  if (!S_ISREG(file.status.mode)) return S_ISDIR(file.status.mode) ? "folder" : "special";
  std::string& digest = digests_[file.path];
  try {
    if (digest.empty()) digest = user_digests().digest(file, kMaxFileBytes).sha256;
  } catch (const std::system_error& problem) {
    if (problem.code() != std::errc::permission_denied) throw;
    return "forbidden";
  }
  return digest;
}

std::string StateReader::program_state(Aspect aspect, std::string_view name) {
  Words folders = invocation_.search_path();
  if (invocation_.tool->prefers_own_folder)
    folders.emplace(folders.begin(), folder_of(invocation_.absolute(invocation_.program)));
  for (const std::string& folder : folders) {
    const std::string path = invocation_.absolute(absolute_in(folder, name));
    if (::access(path.c_str(), X_OK) != 0) continue;
    const ResolvedPath file = resolve(path);
    if (S_ISREG(file.status.mode))
      return (aspect == Aspect::kScript ? path : file.path) + content_state(file);
  }
  return "";
}

std::string StateReader::libraries_state(const std::vector<std::string_view>& names) {
  const std::string folders = invocation_.variable("LD_LIBRARY_PATH");
  std::string state;
  for (const std::string_view name : names) {
    for (const std::string_view folder : split(folders, ':')) {
      const ResolvedPath file = resolve(absolute_in(folder, name));
      if (file.error != 0) continue;
      state.append(name).append(content_state(file));
      break;
    }
  }
  return state;
}

// Numbers the paths, so that equal paths have the same number.
std::string StateReader::equality_state(Aspect aspect, const std::vector<std::string_view>& paths) {
  std::map<uint64_t, size_t> first_with;
  std::string state;
  for (const std::string_view path : paths) {
    const ResolvedPath file = resolve(path);
    const uint64_t value = aspect == Aspect::kEqualTimes
                               ? static_cast<uint64_t>(file.status.modified_seconds)
                               : identity_of(file.status);
    state += fmt::format("{} ", first_with.try_emplace(value, first_with.size()).first->second);
  }
  return state;
}

std::string StateReader::state_of(std::string_view dependency) {
  constexpr const char* kGenerated = kGeneratedState.data();
  const auto aspect = static_cast<Aspect>(dependency.at(0));
  const std::string text = invocation_.folders.expand(dependency.substr(1));
  switch (aspect) {
    case Aspect::kContent: return content_state(resolve(text));
    case Aspect::kSystemHeader: {
      const ResolvedPath file = resolve(text);
      return content_state(file) + (file.path.size() < text.size() ? real_path_state(file) : "");
    }
    case Aspect::kExports: {
      const std::optional<std::string> exports = digest_of_exports(invocation_.absolute(text));
      return exports ? *exports : content_state(resolve(text));
    }
    case Aspect::kListing: {
      std::error_code ignored;
      std::set<std::string> names;
      for (const fs::path& entry : fs::directory_iterator(invocation_.absolute(text), ignored))
        names.insert(entry.filename());
      return join(names, "/");
    }
    case Aspect::kModificationTime:
      if (invocation_.is_generated_folder(folder_of(text))) return kGenerated;
      return std::to_string(resolve(text).status.modified_seconds);
    case Aspect::kEqualTimes:
    case Aspect::kEqualFolders: return equality_state(aspect, split(text, kBetweenTexts));
    case Aspect::kVariable:
      return invocation_.variables.contains(text) ? "=" + invocation_.variable(text) : "";
    case Aspect::kProgram:
    case Aspect::kScript: return program_state(aspect, text);
    case Aspect::kLibraries: return libraries_state(split(text, kBetweenTexts));
    case Aspect::kProcessor: {
      const std::vector<std::string_view> texts = split(text, kBetweenTexts);
      return resolve_native(std::string(texts.at(0)), texts.at(1), invocation_);
    }
    case Aspect::kSpelling: return spelling_state(split(text, kBetweenTexts));
    case Aspect::kRealPath: return real_path_state(resolve(text));
    case Aspect::kHeldFolder:
      return invocation_.is_generated_folder(text) ? kGenerated : "at" + text;
    case Aspect::kWorkingDirectory:
      if (invocation_.hides_location) return "";
      if (invocation_.is_generated_folder(".")) return kGenerated;
      return invocation_.working_directory + '\0' + real_path_state(resolve("."));
    case Aspect::kSourceName:
      return invocation_.is_generated_folder(folder_of(invocation_.source))
                 ? kGenerated
                 : "at" + invocation_.source_name;
    case Aspect::kLinkName: return invocation_.link_name;
    case Aspect::kOutputName: return std::string(base_name(invocation_.output));
    case Aspect::kOutputPath: {
      const fs::path output = invocation_.absolute(invocation_.output);
      return invocation_.hides_location ? output.lexically_relative(invocation_.working_directory)
                                        : output;
    }
  }
  throw std::runtime_error("its manifest is from a later release of Kiln");
}

}  // namespace kiln::traced
