#include "client/check/embedded.h"

#include "client/check/fatbin.h"
#include "client/check/limits.h"
#include "common/launch/compatibility.h"
#include "common/launch/devices.h"

namespace kiln::checking {
namespace {

// Adds the targets of the fatbin's images to `targets`. Returns whether the fatbin has any code.
bool add_targets(std::string_view fatbin, std::vector<Target>& targets) try {
  bool has_code = false;
  for (const FatbinImage& image : images_in(fatbin)) {
    if (!image.is_code()) continue;
    has_code = true;
    if (!has(targets, image.target)) targets.push_back(image.target);
  }
  return has_code;
} catch (const MalformedElf&) {
  // Ordinary data may happen to start with a fatbin's magic number.
  return false;
}

}  // namespace

std::string warn_of_embedded_fatbins(const Binary& binary,
                                     const std::vector<std::string_view>& objects,
                                     const std::vector<v1::Device>& devices) {
  constexpr size_t kWindow = 16 * kMiB;
  uint64_t count = 0;
  std::vector<Target> targets;
  for (const std::string_view object : objects) {
    for (std::string_view rest : data_sections_of(Elf(object))) {
      while (!rest.empty()) {
        const std::optional<std::string_view> fatbin = find_fatbin(rest, kWindow);
        if (fatbin && add_targets(*fatbin, targets)) ++count;
        const size_t read = fatbin ? fatbin->end() - rest.begin() : std::min(kWindow, rest.size());
        binary.file.release(rest.substr(0, read));
        rest.remove_prefix(read);
      }
    }
  }
  if (count == 0) return "";
  std::string warning = fmt::format(
      "{} also holds {} fatbins as data, for {}; it chooses among them by itself, so they are not "
      "checked",
      binary.path, grouped(count), join(names_of(targets), ", "));
  for (const v1::Device& device : devices) {
    const auto loads = [&](const Target& target) { return runs_on(target, sm_of(device)); };
    if (std::ranges::none_of(targets, loads)) warning += "; none loads on " + device_label(device);
  }
  return warning;
}

}  // namespace kiln::checking
