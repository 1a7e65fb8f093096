#include "tests/unit/support.h"

#include "server/support/log.h"

namespace kiln {
namespace {

std::vector<std::string> csv_fields(std::string_view line) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (const char c : trim(line)) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == ',' && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  return fields;
}

const bool kLogIsQuiet = (log::configure({.level = "error"}), true);

}  // namespace

fs::path data_file(const std::string& name) {
  return fs::path(KILN_SOURCE_DIR) / "tests/data" / name;
}

std::vector<std::map<std::string, std::string>> read_csv(const std::string& name) {
  const std::string text = read_file(data_file(name));
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::vector<std::string> columns = csv_fields(lines.at(0));
  std::vector<std::map<std::string, std::string>> rows;
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::vector<std::string> fields = csv_fields(lines[i]);
    auto& row = rows.emplace_back();
    for (size_t column = 0; column < columns.size(); ++column)
      row[columns[column]] = fields.at(column);
  }
  return rows;
}

NvrtcInstallation default_nvrtc() { return inspect_nvrtc(search_nvrtc({}).at(0)); }

NvrtcOutput compile_directly(const NvrtcInstallation& nvrtc, const std::string& source,
                             std::vector<std::string> options) {
  const NvrtcLibrary builtins(nvrtc.builtins);
  // An NVRTC with a cache of its own loses ptxas's log on a hit.
  ::setenv("CUDA_CACHE_DISABLE", "1", 1);
  return NvrtcLibrary(nvrtc.library)
      .compile({.name = "k.cu", .source = source, .options = std::move(options)});
}

ToolchainInfo imaginary_toolchain() {
  return {.installation = {.id = "0123"},
          .version = "13.0.88",
          .banner = "V13.0.88 CL-1",
          .cuda_version = 13000,
          .architectures = {75, 80, 86, 89, 90, 100, 110, 120},
          .include_folders = {"/toolkit/include"},
          .has_no_cache = true,
          .has_random_seed = true};
}

v1::Error refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    return refusal.error();
  }
  return {};
}

fs::path InFolder::write(const std::string& name, const std::string& text) const {
  fs::path path = folder() / name;
  fs::create_directories(path.parent_path());
  write_file(path, text);
  return path;
}

std::unique_ptr<Service> InFolder::start_service(uint32_t workers) const {
  // ThreadSanitizer's build borrows plain workers: NVRTC is not built for it.
  const std::string borrowed = environment("KILN_TEST_WORKERS");
  auto service = std::make_unique<Service>(
      ServiceOptions{.worker_folder = borrowed.empty() ? helper_file("") : fs::path(borrowed),
                     .workers = workers,
                     .nvrtc = {.pch_folder = folder()},
                     .cache = {.file = folder() / "cache.db",
                               .shared = {.url = "file://" + (folder() / "shared").string()}}});
  service->tools().nvrtc.toolchains().add_default();
  return service;
}

}  // namespace kiln
