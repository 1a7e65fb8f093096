#include "server/tools/nvrtc/own_paths.h"

#include "common/base/check.h"
#include "common/base/text.h"
#include "server/tools/nvrtc/workers.h"

namespace kiln {
namespace {

constexpr std::string_view kMadeUpRoot = "/kiln/";

// CCCL and CUDA's runtime name __FILE__ only to report errors, and their assertions are off unless
// a macro turns them on.
bool is_of_cccl(std::string_view path) {
  constexpr std::string_view kFolders[] = {"/cub/", "/thrust/", "/cuda/std/", "/cuda/__", "/crt/"};
  return std::ranges::any_of(kFolders, [&](auto folder) { return contains(path, folder); });
}

// CUTLASS too names __FILE__ only to report errors, but its assertions are on.
bool is_of_cutlass(std::string_view path) {
  return contains(path, "/cutlass/") || contains(path, "/cute/");
}

// PTX spells a string as a list of numbers.
std::string strings_in(std::string_view ptx) {
  constexpr std::string_view kStart = "] = {";
  std::string strings;
  for (size_t at = 0; (at = ptx.find(kStart, at)) != std::string_view::npos; at += kStart.size()) {
    for (const std::string_view number :
         split(between(ptx.substr(at), kStart, "}").value_or(""), ',')) {
      // An element may be wider than a byte.
      uint64_t value = parse_unsigned(trim(number)).value_or(0);
      do {
        strings.push_back(static_cast<char>(value & 0xFFU));
      } while ((value >>= 8U) != 0);
    }
  }
  return strings;
}

// The source and the files that were read, where NVRTC knew them by other paths than the caller's.
std::vector<std::string_view> renamed_files(const Plan& plan, const Manifest& read) {
  std::vector<std::string_view> renamed;
  const bool source_is_renamed = plan.call.name != plan.spelt.name;
  if (source_is_renamed) renamed.push_back(plan.call.name);
  for (const LookUp& look_up : read) {
    if (look_up.sha256.empty()) continue;
    const Mount* mount = plan.paths.mount_of(look_up.path);
    const bool is_renamed =
        mount != nullptr
            ? mount->seen !=
                  plan.spelt.folders.at(static_cast<size_t>(mount - plan.paths.mounts.data()))
            : source_is_renamed && !plan.strict && !look_up.path.starts_with('/');
    if (is_renamed) renamed.push_back(look_up.path);
  }
  return renamed;
}

bool holds_any(std::string_view output, const std::vector<std::string_view>& paths) {
  const bool has_made_up_path = contains(output, kMadeUpRoot);
  return std::ranges::any_of(paths, [&](std::string_view path) {
    return (has_made_up_path || !path.starts_with(kMadeUpRoot)) && contains(output, path);
  });
}

std::string without_closing_slashes(std::string folder) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return folder;
}

}  // namespace

bool PlanFiles::paths_matter(const Manifest& read, std::string_view cubin, std::string_view ptx) {
  const std::vector<std::string_view> renamed = renamed_files(plan_, read);
  if (renamed.empty()) return false;
  if (holds_any(cubin, renamed) || holds_any(strings_in(ptx), renamed)) return true;

  // What is computed from a path, such as its hash or its length, shows only in the text.
  VolatileMacros used = volatile_macros_in(plan_.call);
  bool library_asserts = false;
  // LTO IR cannot be searched for the paths that assertions leave.
  const bool is_opaque = plan_.kind == v1::LTO_IR;
  std::vector<std::string> paths;
  for (const LookUp& look_up : read) {
    if (!look_up.sha256.empty()) paths.push_back(look_up.path);
  }
  fetch(paths);
  for (const std::string& path : paths) {
    const OpenFile file = open(path, UINT64_MAX);
    if (!file.content) return true;
    const VolatileMacros& its = volatile_macros_in(*file.content);
    // A user's own header may lie in a folder that has a library's name.
    if (!its.has_library_licence() || !(is_of_cccl(path) || is_of_cutlass(path))) {
      used.merge(its);
    } else if (!is_of_cccl(path)) {
      library_asserts = library_asserts || its.asserts();
    }
  }
  return used.file_path() || (is_opaque && (used.asserts() || library_asserts));
}

bool PlanFiles::accepts(const Outcome& outcome) {
  return matches(outcome.manifest) &&
         (outcome.folders_tracked || !paths_matter(outcome.manifest, outcome.output(kCubinOutput),
                                                   outcome.output(kPtxOutput)));
}

bool is_likely_to_show_paths(const Plan& plan) {
  if (plan.call.name == plan.spelt.name) return false;
  VolatileMacros used;
  used.scan(plan.call.source);
  const auto ends_assertions = [](const std::string& option) { return contains(option, "NDEBUG"); };
  return used.file_path() ||
         (used.asserts() && std::ranges::none_of(plan.call.options, ends_assertions));
}

Plan with_own_paths(const Plan& plan) {
  KILN_CHECK(!plan.real_paths && plan.spelt.folders.size() == plan.paths.mounts.size());
  Plan own = plan;
  own.call.name = plan.spelt.name;
  for (const auto& [position, option] : plan.spelt.options) own.call.options.at(position) = option;
  for (size_t i = 0; i < plan.spelt.folders.size(); ++i) {
    if (!plan.spelt.folders[i].empty())
      own.paths.mounts[i].seen = without_closing_slashes(plan.spelt.folders[i]);
  }
  // In forgiving mode, the source's folder has no mount until it has a name.
  if (const std::string folder(folder_of(own.call.name)); !plan.strict && !folder.empty())
    own.paths.mounts.push_back({without_closing_slashes(folder), plan.paths.anchor, folder});
  return own;
}

Manifest tied_to_paths(const Plan& plan, const Plan& own, Manifest manifest) {
  for (LookUp& look_up : manifest) {
    const Mount* mount = own.paths.mount_of(look_up.path);
    if (mount == nullptr) continue;
    const auto position = static_cast<size_t>(mount - own.paths.mounts.data());
    if (position < plan.paths.mounts.size()) {
      look_up.path.replace(0, mount->seen.size(), plan.paths.mounts[position].seen);
    } else {
      look_up.path.erase(0, look_up.path.find_first_not_of('/', mount->seen.size()));
    }
  }
  const auto position = static_cast<uint32_t>(manifest.size());
  manifest.push_back({kSpellingsPath, sha256(plan.spellings_text), position});
  return manifest;
}

bool is_tied_to_paths(const Manifest& manifest) {
  return !manifest.empty() && manifest.back().path == kSpellingsPath;
}

}  // namespace kiln
