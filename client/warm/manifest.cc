#include "client/warm/manifest.h"

#include <set>

#include "client/console/print.h"
#include "client/sdk/cpp/native.h"
#include "client/warm/matrix.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "common/launch/dims.h"
#include "common/launch/spellings.h"
#include "common/nvrtc/options.h"
#include "kiln/client.h"

namespace kiln::cli {
namespace {

struct SharedSource {
  // The text is kept apart from the program, so that variants can share it.
  v1::Program program;
  std::shared_ptr<const std::string> text;
};

class ManifestReader {
 public:
  explicit ManifestReader(const fs::path& path)
      : document_(std::make_shared<TomlReader>(path)), folder_(path.parent_path()) {}

  Manifest read() {
    const toml::table& root = toml_.root();
    if (const toml::node* version = root.get("version"); version && toml_.text(*version) != "1") {
      toml_.fail(*version, "this release of Kiln reads only version 1 of the manifest format");
    }
    toml_.check_keys(root,
                     "version targets devices toolchain options include_dirs roots max_spill_bytes "
                     "min_blocks_per_sm kernel");
    read_gpus(root, manifest_.defaults);
    read_budget(root, manifest_.defaults);
    if (const toml::node* toolchain = root.get("toolchain"))
      manifest_.defaults.set_toolchain(toml_.text(*toolchain));
    for (const toml::node* node : TomlReader::list(root, "roots"))
      manifest_.roots.push_back(folder_at(*node));
    for (const toml::node* kernel : TomlReader::list(root, "kernel"))
      read_kernel(toml_.table(*kernel, "kernel"));
    if (manifest_.items.empty()) toml_.fail(root, "there is no [[kernel]]");
    return std::move(manifest_);
  }

 private:
  std::string folder_at(const toml::node& node) const {
    const fs::path folder = folder_ / toml_.text(node);
    if (!fs::is_directory(folder)) toml_.fail(node, "there is no folder " + folder.string());
    return folder;
  }

  // Any well-formed target passes here, since only the daemon knows which targets its NVRTC has.
  std::vector<std::string> gpus_at(const toml::node& node) const {
    std::vector<std::string> names = split_targets(toml_.text(node));
    try {
      for (const std::string& name : names) {
        if (!is_native(name) && !parse_target(name)) device_named(name);
      }
    } catch (const Refusal& refusal) {
      toml_.fail(node, refusal.error().message());
    }
    return names;
  }

  void read_gpus(const toml::table& table, v1::CompileRequest& request) const {
    if (table.contains("targets")) request.clear_targets();
    if (table.contains("devices")) request.clear_devices();
    for (const toml::node* node : TomlReader::list(table, "targets")) {
      for (const std::string& name : gpus_at(*node)) request.add_targets(name);
    }
    for (const toml::node* node : TomlReader::list(table, "devices")) {
      for (const std::string& name : gpus_at(*node)) request.add_devices()->set_name(name);
    }
  }

  void read_budget(const toml::table& table, v1::CompileRequest& request) const {
    for (const auto& [key, set] : {std::pair{"max_spill_bytes", &v1::Budget::set_max_spill_bytes},
                                   {"min_blocks_per_sm", &v1::Budget::set_min_blocks_per_sm}}) {
      const toml::node* node = table.get(key);
      if (node == nullptr) continue;
      const uint64_t number = parse_size(toml_.text(*node)).value_or(UINT64_MAX);
      if (number > UINT32_MAX)
        toml_.fail(*node, fmt::format("'{}' must be a whole number from 0", key));
      (request.mutable_budget()->*set)(static_cast<uint32_t>(number));
    }
  }

  void read_kernel(const toml::table& kernel) {
    const std::string common =
        "name template_args exclude targets devices optional group max_spill_bytes "
        "min_blocks_per_sm launch";
    toml_.check_keys(
        kernel, kernel.contains("binary")
                    ? "binary " + common
                    : "source binary options include_dirs defines name_expressions emit " + common);
    if (!kernel.contains("source") && !kernel.contains("binary"))
      toml_.fail(kernel, "this kernel has no 'source' or 'binary'");
    for (const Point& point : points_of(toml_, kernel))
      manifest_.items.push_back(item_at(kernel, point));
  }

  WarmItem item_at(const toml::table& kernel, const Point& point) {
    WarmItem item{.request = manifest_.defaults,
                  .optional = toml_.flag(kernel, "optional"),
                  .place = toml_.place_of(kernel),
                  .has_own_targets = kernel.contains("targets"),
                  .origin = {document_, &kernel}};
    for (const Setting& setting : point) item.values[setting.name] = setting.value;
    if (const toml::node* binary = kernel.get("binary")) {
      item.binary = folder_ / toml_.text(*binary, &item.values);
      if (!fs::exists(item.binary)) toml_.fail(*binary, "there is no file " + item.binary.string());
    } else {
      read_program(kernel, point, item);
    }
    const fs::path file = item.source ? fs::path(item.request.program().name()) : item.binary;
    item.name = kernel.contains("name") ? toml_.text(*kernel.get("name"), &item.values)
                                        : file.stem().string();
    for (const Setting& setting : point) {
      if (setting.varies) item.name += fmt::format(" {}={}", setting.name, setting.value);
    }
    if (const toml::node* group = kernel.get("group"))
      item.group = toml_.text(*group, &item.values);
    read_gpus(kernel, item.request);
    read_budget(kernel, item.request);
    for (const toml::node* node : TomlReader::list(kernel, "launch"))
      *item.request.add_launches() = launch_at(toml_.table(*node, "launch"), item.values);
    return item;
  }

  // Reads the source on first use, and returns the same object to later variants.
  const SharedSource& source_at(const toml::node& node, const Substitutions& values) {
    const fs::path path = folder_ / toml_.text(node, &values);
    SharedSource& source = sources_[path];
    try {
      if (!source.text) {
        source.program = program_from_file(path);
        source.text.reset(source.program.release_source_data());
      }
    } catch (const std::system_error& problem) {
      toml_.fail(node, problem.what());
    }
    return source;
  }

  void read_program(const toml::table& kernel, const Point& point, WarmItem& item) {
    const SharedSource& source = source_at(*kernel.get("source"), item.values);
    item.source = source.text;
    v1::Program& program = *item.request.mutable_program() = source.program;
    const auto add_option = [&](const std::string& option, const toml::node* node) {
      program.add_options(option);
      item.origin.options.push_back(node);
    };
    for (const toml::table* table : {&toml_.root(), &kernel}) {
      for (const toml::node* node : TomlReader::list(*table, "options"))
        add_option(toml_.text(*node, &item.values), node);
      for (const toml::node* node : TomlReader::list(*table, "include_dirs"))
        add_option("-I" + folder_at(*node), node);
    }
    for (const Setting& setting : point) {
      if (setting.is_macro)
        add_option(fmt::format("-D{}={}", setting.name, with_commas_escaped(setting.value)),
                   setting.node);
    }
    for (const toml::node* node : TomlReader::list(kernel, "name_expressions"))
      program.add_name_expressions(toml_.text(*node, &item.values));
    if (const toml::node* emit = kernel.get("emit")) {
      const std::optional<v1::OutputKind> kind = parse_output_kind(toml_.text(*emit));
      if (!kind) toml_.fail(*emit, "'emit' must be cubin, ptx, lto-ir or fatbin");
      item.request.set_output(*kind);
    }
  }

  v1::Dim3 dims_at(const toml::table& launch, std::string_view key, const Substitutions& values) {
    std::vector<std::string> sizes;
    for (const toml::node* node : TomlReader::list(launch, key))
      sizes.push_back(toml_.text(*node, &values));
    const std::optional<v1::Dim3> dims = parse_dim3(join(sizes, ", "));
    if (!dims)
      toml_.fail(*launch.get(key),
                 fmt::format("'{}' must be like 1024, \"16x16\" or [16, 16, 1]", key));
    if (const std::string doubt = doubt_about_dims(sizes[0]); !doubt.empty()) {
      const std::string warning =
          fmt::format("{}: warning: {}", toml_.place_of(*launch.get(key)), doubt);
      if (warned_.insert(warning).second) print_error(printable(warning));
    }
    return *dims;
  }

  v1::Launch launch_at(const toml::table& table, const Substitutions& values) {
    toml_.check_keys(table, "kernel grid block smem cluster cooperative");
    v1::Launch launch;
    if (const toml::node* kernel = table.get("kernel"))
      launch.set_kernel(toml_.text(*kernel, &values));
    if (table.contains("grid")) *launch.mutable_grid() = dims_at(table, "grid", values);
    if (table.contains("block")) *launch.mutable_block() = dims_at(table, "block", values);
    if (table.contains("cluster")) *launch.mutable_cluster() = dims_at(table, "cluster", values);
    if (const toml::node* smem = table.get("smem");
        smem && !set_dynamic_shared(launch, toml_.text(*smem, &values))) {
      toml_.fail(*smem, "'smem' must be like 49152, \"64K\", \"max\" or \"@SYMBOL\"");
    }
    launch.set_cooperative(toml_.flag(table, "cooperative"));
    return launch;
  }

  const std::shared_ptr<const TomlReader> document_;
  const TomlReader& toml_ = *document_;
  // Relative paths in the manifest start from this folder.
  fs::path folder_;
  std::map<fs::path, SharedSource> sources_;
  std::set<std::string> warned_;
  Manifest manifest_;
};

}  // namespace

v1::CompileRequest WarmItem::whole_request() const {
  v1::CompileRequest whole = request;
  if (source) whole.mutable_program()->set_source_data(*source);
  return whole;
}

std::vector<std::string> gpus_named_in(const v1::CompileRequest& request) {
  if (request.devices().empty()) return {request.targets().begin(), request.targets().end()};
  std::vector<std::string> names;
  for (const v1::Device& device : request.devices()) names.push_back(device.name());
  return names;
}

Manifest read_manifest(const fs::path& path) { return ManifestReader(path).read(); }

}  // namespace kiln::cli
