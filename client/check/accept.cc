#include "client/check/accept.h"

#include <fnmatch.h>

#include "client/check/gpus.h"
#include "common/base/errors.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/names.h"

namespace kiln::checking {
namespace {

// Returns an empty list unless every name is a known GPU, since the "@" may be part of a path.
std::vector<v1::Device> gpus_named(std::string_view list) try {
  std::vector<v1::Device> gpus;
  for (const std::string& name : split_targets(list)) gpus.push_back(resolve_gpu(name));
  return gpus;
} catch (const Refusal&) {
  return {};
}

bool is_bare_architecture(const v1::Device& device) {
  return device.name() == architecture_of(device);
}

}  // namespace

AcceptedGaps::AcceptedGaps(const Repeated<std::string>& patterns) {
  for (const std::string& text : patterns) {
    Accept& accept = accepts_.emplace_back(Accept{.text = text, .pattern = text});
    const size_t at = text.rfind('@');
    if (at != std::string::npos) accept.gpus = gpus_named(text.substr(at + 1));
    if (!accept.gpus.empty()) accept.pattern.resize(at);
  }
}

bool AcceptedGaps::Accept::holds_on(const v1::Device& device) const {
  return gpus.empty() || std::ranges::any_of(gpus, [&](const v1::Device& gpu) {
           return gpu.compute_capability() == device.compute_capability() &&
                  (is_bare_architecture(gpu) || is_bare_architecture(device) ||
                   lower(gpu.name()) == lower(device.name()));
         });
}

bool AcceptedGaps::Accept::matches_file(const std::string& path) const {
  // A report tells libraries of one name apart by their last folders, so a pattern may do so too.
  const std::string ending = contains(pattern, "/") ? "*/" + pattern : pattern;
  return ::fnmatch(pattern.c_str(), path.c_str(), FNM_NOESCAPE) == 0 ||
         ::fnmatch(ending.c_str(), path.c_str(), FNM_NOESCAPE) == 0 ||
         ::fnmatch(pattern.c_str(), fs::path(path).filename().c_str(), FNM_NOESCAPE) == 0;
}

bool AcceptedGaps::covers(const std::string& path, const v1::Kernel& kernel,
                          const v1::Device& device) {
  bool covered = false;
  for (Accept& accept : accepts_) {
    if (accept.holds_on(device) &&
        (accept.matches_file(path) || matches_kernel(accept.pattern, kernel))) {
      covered = accept.used = true;
    }
  }
  return covered;
}

bool AcceptedGaps::covers_file(const std::string& path) {
  bool covered = false;
  for (Accept& accept : accepts_) {
    if (accept.gpus.empty() && accept.matches_file(path)) covered = accept.used = true;
  }
  return covered;
}

std::vector<std::string> AcceptedGaps::warnings(const std::vector<v1::Device>& checked) const {
  std::vector<std::string> warnings;
  for (const Accept& accept : accepts_) {
    const auto holds = [&](const v1::Device& device) { return accept.holds_on(device); };
    if (accept.used || (!accept.gpus.empty() && std::ranges::none_of(checked, holds))) continue;
    std::string& warning =
        warnings.emplace_back(fmt::format("the accepted pattern '{}' matches no gap", accept.text));
    if (accept.gpus.empty() && contains(accept.text, "@"))
      warning += ", and what follows its '@' is no GPU that Kiln knows";
  }
  return warnings;
}

}  // namespace kiln::checking
