#include "client/check/report/text.h"

#include "client/check/gaps.h"
#include "client/check/report/summary.h"
#include "client/console/print.h"
#include "client/console/results.h"
#include "common/base/errors.h"
#include "common/base/text.h"
#include "common/launch/devices.h"

namespace kiln::cli {
namespace {

using checking::fails;
using checking::gap_kind;
using checking::gap_of;

// Without --list, these bound the output of a check of any size.
constexpr int kMaxLibraries = 20;
constexpr int kMaxVerdicts = 10;
constexpr size_t kMaxFamilies = 20;
constexpr size_t kMaxExamples = 4;

std::string status_text(const v1::CheckedKernel& kernel) {
  if (kernel.status() == v1::CheckedKernel::DRIVER_TOO_OLD) return "too new";
  if (kernel.has_error()) return gap_kind(kernel);
  if (gap_of(kernel) != nullptr) return "refused";
  if (!kernel.not_checked().empty()) return "not checked";
  return kernel.status() == v1::CheckedKernel::FROM_PTX ? "from PTX" : "cubin";
}

void list_kernels(const v1::DeviceCheck& check) {
  for (const v1::CheckedKernel& kernel : check.kernels()) {
    std::string text = kernel.kernel().display_name();
    if (!kernel.config().empty()) text += fmt::format(" ({})", kernel.config());
    if (kernel.status() == v1::CheckedKernel::HAS_CUBIN)
      text += ": " + resources_text(kernel.kernel());
    if (kernel.accepted()) text += " (accepted)";
    if (kernel.known()) text += " (known)";
    if (!kernel.not_checked().empty() && kernel.verdicts().empty())
      text += "; not checked: " + join(kernel.not_checked(), "; ");
    print(fmt::format("    {:<12} {:<12} {}", status_text(kernel),
                      kernel.has_chosen_image() ? kernel.chosen_image() : "-", printable(text)));
  }
}

// Shortens `name` wherever it occurs in `text`, since a template's name can fill a screen.
std::string with_short_name(const std::string& text, const std::string& name) {
  constexpr size_t kMaxNameLength = 120;
  if (name.size() <= kMaxNameLength) return text;
  return replace_all(text, printable(name), printable(shortened(name, kMaxNameLength)));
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
}

bool has_kernels(const v1::LibraryCheck& library) {
  return std::ranges::any_of(library.devices(),
                             [](const v1::DeviceCheck& check) { return !check.kernels().empty(); });
}

void print_libraries(const v1::CheckResponse& response, bool list) {
  const auto count = std::ranges::count_if(response.libraries(), has_kernels);
  if (!list && count > kMaxLibraries) return print(grouped(count) + " files have kernels");
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (!has_kernels(library)) continue;
    print(printable(library.path()) + (library.images().empty()
                                           ? ": lost since the baseline"
                                           : ": built for " + join(library.images(), ", ")));
    for (const v1::DeviceCheck& check : library.devices()) print_device(check, list);
  }
}

void print_lone_cubin(const v1::CheckResponse& response) {
  print(fmt::format("{}: built for {}", printable(response.libraries(0).path()),
                    response.artifact().target()));
  print_kernels(response.artifact());
  print_verdicts(response.verdicts());
}

void print_unread_files(const v1::CheckResponse& response, bool list) {
  int count = 0;
  for (const v1::LibraryCheck& library : response.libraries()) {
    if (!library.has_error() || (++count > kMaxLibraries && !list)) continue;
    print_error(library.accepted() ? "accepted: " + printable(library.path())
                                   : describe(library.error()));
  }
  if (count > kMaxLibraries && !list)
    print_error(
        fmt::format("and {} more files that cannot be read", grouped(count - kMaxLibraries)));
  if (!response.none_found().empty()) {
    print(fmt::format("no kernel was found in {} other binaries, so they are not checked{}",
                      grouped(response.none_found_size()), list ? "" : "; --list names them"));
  }
  if (!list) return;
  for (const std::string& path : response.none_found()) print("    " + printable(path));
  for (const std::string& path : response.not_unpacked()) print("not unpacked: " + printable(path));
}

// Prints one example of each kind of gap on each GPU, with its full error. If that would be too
// many examples, prints each kind for only one GPU.
void print_examples(const v1::CheckResponse& response, bool list) {
  struct Example {
    const v1::LibraryCheck* library;
    const v1::CheckedKernel* kernel;
  };
  // The key is the kind of gap, and the GPU's place among those of a library.
  std::map<std::pair<std::string, int>, Example> examples;
  for (const v1::LibraryCheck& library : response.libraries()) {
    for (int gpu = 0; gpu < library.devices_size(); ++gpu) {
      for (const v1::CheckedKernel& kernel : library.devices(gpu).kernels()) {
        // The list has every refused launch already.
        if (fails(kernel) && (!list || kernel.has_error()))
          examples.try_emplace({gap_kind(kernel), gpu}, Example{&library, &kernel});
      }
    }
  }
  std::set<std::string> kinds;
  for (const auto& [key, example] : examples) {
    if (!kinds.insert(key.first).second && !list && examples.size() > kMaxExamples) continue;
    const std::string& name = example.kernel->kernel().display_name();
    v1::Error error = *gap_of(*example.kernel);
    if (!example.kernel->has_chosen_image()) error.set_message(name + ": " + error.message());
    if (response.libraries_size() > 1) error.set_file(example.library->path());
    print_error(with_short_name(describe(error), name));
  }
}

}  // namespace

void print_warnings(const v1::CheckResponse& response) {
  for (const std::string& warning : response.warnings())
    print_error("warning: " + printable(warning));
}

void print_check(const v1::CheckResponse& response, const TextOptions& options) {
  const bool is_lone_cubin = response.has_artifact() && !options.has_baseline;
  if (is_lone_cubin) {
    print_lone_cubin(response);
  } else if (options.list || !options.has_baseline) {
    print_libraries(response, options.list);
  }
  print_unread_files(response, options.list);
  if (response.error().code() == v1::KERNEL_NOT_FOUND) print_error(describe(response.error()));
  for (const v1::Verdict& verdict : response.verdicts()) {
    if (!is_lone_cubin && verdict.error().code() != v1::INCOMPATIBLE_DEVICE &&
        verdict.has_error() && verdict.kernel().empty()) {
      print_error(describe(verdict.error()));
    }
  }

  // A lone cubin's refusals are printed with its verdicts.
  if (!is_lone_cubin || first_refusal(response.verdicts()) == nullptr) {
    if (!response.gaps().empty())
      print(options.has_baseline ? "gaps that changed since the baseline:" : "gaps, by family:");
    for (const std::string& line : family_lines(response, options.list ? SIZE_MAX : kMaxFamilies))
      print("  " + printable(line));
    print_examples(response, options.list);
  }
  print_warnings(response);
  const auto has_gaps = [](const v1::DeviceCheck& total) { return total.counts().failed() > 0; };
  if (!options.list && !is_lone_cubin && std::ranges::any_of(response.totals(), has_gaps)) {
    print_error(
        "note: --list names every kernel; --accept PATTERN[@GPU] lets a gap pass, and so does a "
        "baseline from --write-baseline");
  }
  if (const std::string advice = advice_on_unchecked(response); !advice.empty())
    print_error("note: " + advice);
  for (const std::string& line : closing_lines(response, options.has_baseline))
    print(printable(line));
}

}  // namespace kiln::cli
