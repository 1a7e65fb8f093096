// Reports the progress and the results of `kiln warm`, on the terminal and as HTML or Markdown.
#pragma once

#include "client/check/report/page.pb.h"
#include "client/console/command.h"
#include "client/warm/replay.h"
#include "client/warm/retarget.h"

namespace kiln::cli {

// The work of one `kiln warm`, and its outcome.
struct WarmRun {
  std::vector<WarmItem> items;
  // The result of each item, at the same index as in `items`.
  std::vector<v1::BatchResult> results;
  // The files of the recordings' caller-made entries, and how many of them the daemon stored.
  std::vector<fs::path> entries;
  size_t entries_stored = 0;
  std::vector<Recipe> recipes;
  Replays replays;
  NotCarriedOver dropped;
};

// Reports on stderr that an item has finished: as a bar on a terminal, and otherwise as a line.
void print_progress(const v1::BatchResult& result, size_t finished, size_t total);

// Prints the warnings and errors, and then the tables or the JSON. Returns the exit status.
int print_warm_report(const WarmRun& run, const Common& common);

// Returns the content of the HTML and Markdown reports.
page::Page page_of(const WarmRun& run, const std::string& title, bool passed);

// Returns whether the run may pass in spite of the result's error. The result must have an error.
bool is_tolerated(const WarmItem& item, const v1::TargetResult& result);

// Returns the heading of the column that shows the result on `device`.
std::string column_of(const WarmItem& item, const v1::TargetResult& result,
                      const v1::Device& device);

}  // namespace kiln::cli
