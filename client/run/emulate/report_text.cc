#include "client/run/emulate/report_text.h"

#include "client/console/markdown_text.h"
#include "common/base/errors.h"
#include "common/base/path_text.h"
#include "common/base/text.h"

namespace kiln::emulating {
namespace {

using reports::AsGpu;

constexpr size_t kMaxItems = 10;
constexpr size_t kLongestName = 120;

struct Item {
  std::string subject;
  std::string text;
  // Set if the error is to be explained in full.
  const v1::Error* error = nullptr;
};

struct Section {
  std::string title;
  std::vector<Item> items;
};

template <class Finding>
std::string subject_of(const Finding& finding) {
  const std::string kernel = shortened(finding.kernel(), kLongestName);
  const std::string library(base_name(finding.library()));
  return kernel.empty() || library.empty() ? kernel + library : kernel + " in " + library;
}

// Whether the program seems to have recovered from the refusal.
bool went_on(const AsGpu::Refusal& refusal, bool has_program_failed) {
  return !has_program_failed && !refusal.lost_launch();
}

// Libraries that go unjudged for the same reason share a line.
std::vector<Item> unjudged_items(const AsGpu& report) {
  std::vector<Item> items;
  for (const bool prevents_pass : {true, false}) {
    for (const AsGpu::NotJudged& each : report.not_judged()) {
      if (each.prevents_pass() != prevents_pass) continue;
      const auto same = std::ranges::find(items, each.reason(), &Item::text);
      if (prevents_pass || same == items.end()) {
        items.push_back({subject_of(each), each.reason()});
      } else {
        same->subject += ", " + subject_of(each);
      }
    }
  }
  return items;
}

std::vector<Section> sections_of(const AsGpu& report, bool has_program_failed) {
  Section refused{"Refused"};
  Section skipped{"Refused, but the program went on without it"};
  // A failure is most likely about the latest refusals, unless a launch was lost.
  std::vector<const AsGpu::Refusal*> latest_first;
  for (int i = report.refused_size(); i-- > 0;) latest_first.push_back(&report.refused(i));
  std::ranges::stable_sort(latest_first, std::greater(), &AsGpu::Refusal::lost_launch);
  for (const AsGpu::Refusal* each : latest_first) {
    if (went_on(*each, has_program_failed)) {
      skipped.items.push_back({subject_of(*each), each->error().message()});
    } else {
      refused.items.push_back({subject_of(*each), each->event(), &each->error()});
    }
  }
  Section near{"Within 5% of a limit"};
  for (const AsGpu::NearLimit& each : report.near_limit()) {
    near.items.push_back(
        {subject_of(each),
         fmt::format("{}: {} of {}{}", each.resource(), grouped(each.used()), grouped(each.limit()),
                     each.resource() == "shared memory" ? " B" : "")});
  }
  std::vector<Section> sections = {near, skipped, {"Not judged", unjudged_items(report)}, refused};
  std::erase_if(sections, [](const Section& section) { return section.items.empty(); });
  for (Section& section : sections) {
    const size_t count = section.items.size();
    if (count <= kMaxItems) continue;
    section.items.resize(kMaxItems);
    section.items.push_back(
        {"", fmt::format("and {} more, which --json lists", count - kMaxItems)});
  }
  return sections;
}

std::string closing_line(const AsGpu& report, bool has_program_failed) {
  std::string verdict = report.verdict() == AsGpu::PASSED    ? "passed"
                        : report.verdict() == AsGpu::REFUSED ? "refused"
                                                             : "not judged";
  if (has_program_failed && report.refused().empty() &&
      std::ranges::none_of(report.not_judged(), &AsGpu::NotJudged::prevents_pass))
    verdict += ", since the program failed with nothing refused";
  return fmt::format("as {}, on {}: {}; {} {} judged", report.gpu(), report.real_gpu(), verdict,
                     grouped(report.kernels_judged()),
                     report.kernels_judged() == 1 ? "kernel was" : "kernels were");
}

}  // namespace

std::string as_text(const AsGpu& report, bool has_program_failed) {
  std::string text;
  for (const Section& section : sections_of(report, has_program_failed)) {
    text += fmt::format("kiln: {}:\n", lower(section.title));
    for (const Item& item : section.items) {
      const std::string start = item.subject.empty() ? "" : item.subject + ": ";
      text += fmt::format("  {}\n", printable(start + shortened(item.text, 4 * kLongestName)));
      if (item.error != nullptr)
        text += fmt::format("    {}\n", replace_all(describe(*item.error), "\n", "\n    "));
    }
  }
  return text + "kiln: " + printable(closing_line(report, has_program_failed));
}

std::string as_markdown(const AsGpu& report, bool has_program_failed) {
  constexpr size_t kLongestText = 600;
  std::string text = fmt::format(
      "### Kiln {}\n", cli::markdown_text(closing_line(report, has_program_failed), kLongestText));
  std::vector<Section> sections = sections_of(report, has_program_failed);
  // A page is read from its top, whereas a terminal shows its last lines.
  std::ranges::reverse(sections);
  for (const Section& section : sections) {
    text += fmt::format("\n**{}**\n\n", section.title);
    for (const Item& item : section.items) {
      text += "- " +
              (item.subject.empty() ? "" : cli::markdown_code(item.subject, kLongestText) + ": ") +
              cli::markdown_text(item.text, kLongestText) + "\n";
      if (item.error == nullptr) continue;
      text += "  - " + cli::markdown_text(item.error->message(), kLongestText) + "\n";
      for (const v1::Fix& fix : item.error->fixes())
        text += "  - Fix: " + cli::markdown_text(fix.message(), kLongestText) + "\n";
    }
  }
  return text;
}

}  // namespace kiln::emulating
