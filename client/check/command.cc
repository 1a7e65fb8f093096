#include "client/check/command.h"

#include <deque>
#include <thread>

#include "client/check/report/page_builder.h"
#include "client/console/print.h"
#include "common/base/check.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/launch/devices.h"
#include "kiln/check.h"

namespace kiln::cli {
namespace {

// Without --list, at most this many verdicts are printed for each library and GPU.
constexpr int kMaxVerdicts = 10;

// A gap is a reason why a kernel will not run on a GPU. Returns null if the kernel has no gap.
const v1::Error* gap_of(const v1::CheckedKernel& kernel) {
  return kernel.has_error() ? &kernel.error() : first_refusal(kernel.verdicts());
}

std::string counts_text(const v1::DeviceCheck& check) {
  const v1::DeviceCheck::Counts& counts = check.counts();
  std::string text = fmt::format("{} with a cubin, {} from PTX", grouped(counts.cubin()),
                                 grouped(counts.from_ptx()));
  if (counts.from_ptx() > 0) text += fmt::format(" (needs {})", check.ptx_needs());
  text += fmt::format(", {} with no image, {} stubs", grouped(counts.no_image()),
                      grouped(counts.stubs()));
  for (const auto& [count, words] : {std::pair{counts.driver_too_old(), "too new for the driver"},
                                     {counts.refused(), "refused"},
                                     {counts.accepted(), "gaps accepted"}}) {
    if (count > 0) text += fmt::format(", {} {}", grouped(count), words);
  }
  return text;
}

std::string status_text(const v1::CheckedKernel& kernel) {
  switch (kernel.status()) {
    case v1::CheckedKernel::NO_IMAGE: return "no image";
    case v1::CheckedKernel::STUB: return "stub";
    case v1::CheckedKernel::DRIVER_TOO_OLD: return "too new";
    default: break;
  }
  if (gap_of(kernel) != nullptr) return "refused";
  if (!kernel.kernel().real_code_in().empty()) return "does nothing";
  return kernel.status() == v1::CheckedKernel::FROM_PTX ? "from PTX" : "cubin";
}

void list_kernels(const v1::DeviceCheck& check) {
  for (const v1::CheckedKernel& kernel : check.kernels()) {
    const bool has_cubin = kernel.status() == v1::CheckedKernel::HAS_CUBIN;
    print(fmt::format("    {:<12} {:<12} {}{}{}", status_text(kernel),
                      kernel.has_chosen_image() ? kernel.chosen_image() : "-",
                      printable(kernel.kernel().display_name()),
                      has_cubin ? ": " + resources_text(kernel.kernel()) : "",
                      kernel.accepted() ? " (accepted)" : ""));
  }
}

// Shortens `name` wherever it occurs in `text`, since a template's name can fill a screen.
std::string with_short_name(const std::string& text, const std::string& name) {
  constexpr size_t kMaxNameLength = 120;
  if (name.size() <= kMaxNameLength) return text;
  return replace_all(text, printable(name), printable(shortened(name, kMaxNameLength)));
}

// Prints one gap for each error code, and how many more kernels have that code.
void print_gaps(const v1::DeviceCheck& check) {
  std::map<v1::ErrorCode, std::pair<const v1::CheckedKernel*, uint32_t>> by_code;
  for (const v1::CheckedKernel& kernel : check.kernels()) {
    const v1::Error* gap = gap_of(kernel);
    if (gap == nullptr || kernel.accepted()) continue;
    auto& [example, count] = by_code[gap->code()];
    // CUB adds EmptyKernel to every module, so any other kernel is a better example.
    if (count++ == 0 || contains(example->kernel().display_name(), "EmptyKernel"))
      example = &kernel;
  }
  for (const auto& [code, found] : by_code) {
    const auto& [kernel, count] = found;
    const std::string& name = kernel->kernel().display_name();
    v1::Error error = *gap_of(*kernel);
    if (!kernel->has_chosen_image()) error.set_message(name + ": " + error.message());
    std::string text = with_short_name(describe(error), name);
    if (count > 1) text += fmt::format("\n  and {} more with this error", grouped(count - 1));
    print_error(text);
  }
}

void print_device(const v1::DeviceCheck& check, bool list) {
  print(fmt::format("  {}: {}", printable(device_label(check.device())), counts_text(check)));
  if (list) list_kernels(check);
  Repeated<v1::Verdict> verdicts;
  for (const v1::CheckedKernel& kernel : check.kernels()) {
    if (list || gap_of(kernel) == nullptr) verdicts.MergeFrom(kernel.verdicts());
  }
  if (list || verdicts.size() <= kMaxVerdicts) {
    print_verdicts(verdicts);
  } else {
    print(fmt::format("  {} launches are not refused", grouped(verdicts.size())));
  }
  const auto warned = [](const v1::CheckedKernel& kernel) { return !kernel.warnings().empty(); };
  if (const auto first = std::ranges::find_if(check.kernels(), warned);
      first != check.kernels().end() && verdicts.empty()) {
    const auto others = std::ranges::count_if(check.kernels(), warned) - 1;
    print_error("warning: " +
                with_short_name(printable(first->warnings(0)), first->kernel().display_name()) +
                (others > 0 ? fmt::format("\n  and {} more with a warning", grouped(others)) : ""));
  }
  if (!list || verdicts.empty()) print_gaps(check);
}

void print_libraries(const v1::CheckResponse& response, bool list) {
  uint64_t failed = 0;
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (library.has_error()) {
      print_error(library.accepted() ? "accepted: " + printable(library.path())
                                     : describe(library.error()));
    }
    const auto has_kernels = [](const v1::DeviceCheck& check) { return !check.kernels().empty(); };
    if (std::ranges::none_of(library.devices(), has_kernels)) continue;
    print(fmt::format("{}: built for {}", printable(library.path()), join(library.images(), ", ")));
    for (const v1::DeviceCheck& check : library.devices()) {
      print_device(check, list);
      failed += check.counts().failed();
    }
  }
  if (const int count = response.none_found_size(); count > 0) {
    print(fmt::format("no kernel was found in {} other binaries, so they are not checked",
                      grouped(count)));
    for (const std::string& path : response.none_found()) {
      if (list) print("    " + printable(path));
    }
  }
  if (response.error().code() == v1::KERNEL_NOT_FOUND) print_error(describe(response.error()));
  if (failed > 0 && !list)
    print_error("note: --list names every kernel, and --accept PATTERN accepts known gaps");
}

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

void print_lone_cubin(const v1::CheckResponse& response) {
  const v1::LibraryCheck& library = response.libraries(0);
  print(fmt::format("{}: built for {}", printable(library.path()), response.artifact().target()));
  print_kernels(response.artifact());
  if (print_verdicts(response.verdicts())) return;
  for (const v1::DeviceCheck& check : library.devices()) print_gaps(check);
}

std::string title_of(std::vector<std::string> paths) {
  for (std::string& path : paths) {
    if (fs::path(path).has_filename()) path = fs::path(path).filename();
  }
  return "kiln check " + join(paths, " ");
}

}  // namespace

int check(const Common& common, const CheckFlags& flags) {
  flags.report.check_paths(flags.paths);
  v1::CheckRequest request;
  request.mutable_paths()->Assign(flags.paths.begin(), flags.paths.end());
  for (const std::string& device : flags.devices)
    request.add_devices()->set_name(require_utf8(device));
  request.set_driver(require_utf8(flags.driver));
  *request.mutable_launches() = flags.launch.launches();
  for (const std::string& pattern : flags.accept) request.add_accept(require_utf8(pattern));

  v1::CheckResponse response = kiln::check(request);
  if (!common.json)
    response.has_artifact() ? print_lone_cubin(response) : print_libraries(response, flags.list);
  if (common.json && response.has_error()) print_error(describe(response.error()));
  for (const std::string& warning : response.warnings())
    print_error("warning: " + printable(warning));
  if (flags.report.any()) flags.report.write(page_of(response, title_of(flags.paths)));
  if (common.json) print_json_by_kernel(response);
  return response.passed() ? kDone : kRefused;
}

}  // namespace kiln::cli
