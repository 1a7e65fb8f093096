#include "client/check/command.h"

#include <deque>
#include <thread>

#include "client/check/report/page_builder.h"
#include "client/check/report/text.h"
#include "client/console/print.h"
#include "common/base/check.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "kiln/check.h"

namespace kiln::cli {
namespace {

// Prints the response as JSON, and removes its kernels. Each kernel is converted separately, since
// converting the whole response at once takes fifteen times the text's size in memory.
void print_json_by_kernel(v1::CheckResponse& response) {
  std::deque<Repeated<v1::CheckedKernel>> lists;
  for (v1::LibraryCheck& library : *response.mutable_libraries()) {
    for (v1::DeviceCheck& check : *library.mutable_devices())
      lists.emplace_back().Swap(check.mutable_kernels());
  }
  const std::string outline = to_json(response, true);
  size_t printed = 0;
  for (const Repeated<v1::CheckedKernel>& kernels : lists) {
    // A DeviceCheck's kernels follow this field.
    const size_t field = outline.find("\"ptx_needs\":", printed);
    KILN_CHECK(field != std::string::npos);
    const size_t list = outline.find('[', field) + 1;
    print(std::string_view(outline).substr(printed, list - printed));
    printed = list;
    std::vector<std::string> lines(kernels.size());
    parallel_for(
        lines.size(), std::min(4U, std::thread::hardware_concurrency()), [&](size_t index) {
          lines[index] =
              to_json(kernels[static_cast<int>(index)]) + (index + 1 < lines.size() ? ",\n" : "\n");
        });
    for (const std::string& line : lines) std::fwrite(line.data(), 1, line.size(), stdout);
  }
  print(trim(std::string_view(outline).substr(printed)));
}

std::string title_of(std::vector<std::string> paths) {
  for (std::string& path : paths) {
    if (fs::path(path).has_filename()) path = fs::path(path).filename();
  }
  return "kiln check " + join(paths, " ");
}

}  // namespace

int check(const Common& common, const CheckFlags& flags) {
  std::vector<std::string> inputs = flags.paths;
  inputs.push_back(flags.baseline);
  flags.report.check_paths(inputs);
  if (!flags.write_baseline.empty() &&
      has(std::array{flags.report.html, flags.report.markdown}, flags.write_baseline)) {
    throw UsageError("the report would overwrite " + flags.write_baseline);
  }
  v1::CheckRequest request;
  request.mutable_paths()->Assign(flags.paths.begin(), flags.paths.end());
  for (const std::string& device : flags.devices)
    request.add_devices()->set_name(require_utf8(device));
  request.set_driver(require_utf8(flags.driver));
  *request.mutable_launches() = flags.launch.launches();
  for (const std::string& pattern : flags.accept) request.add_accept(require_utf8(pattern));
  request.set_baseline(flags.baseline);
  request.set_write_baseline(flags.write_baseline);

  v1::CheckResponse response = kiln::check(request);
  const bool has_baseline = !flags.baseline.empty() || !flags.write_baseline.empty();
  if (common.json) {
    if (response.has_error()) print_error(describe(response.error()));
    print_warnings(response);
  } else {
    if (!flags.write_baseline.empty() &&
        (flags.baseline.empty() ? !response.has_error() : response.passed()))
      print("wrote the baseline " + printable(flags.write_baseline));
    print_check(response, {.list = flags.list, .has_baseline = has_baseline});
  }
  if (flags.report.any())
    flags.report.write(page_of(response, title_of(flags.paths), has_baseline));
  if (common.json) print_json_by_kernel(response);
  return response.passed() ? kDone : kRefused;
}

}  // namespace kiln::cli
