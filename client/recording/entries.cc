#include "client/recording/entries.h"

#include "client/console/command.h"
#include "client/console/print.h"
#include "client/recording/recording.pb.h"
#include "common/base/digest.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln::cli {
namespace {

// With its outputs.
recording::Entry read_recorded_entry(const fs::path& path) try {
  recording::Entry recorded;
  from_json(read_text_file(path), recorded);
  check_recording_format(recorded.format());
  for (const auto& output : recorded.outputs()) {
    (*recorded.mutable_entry()->mutable_outputs())[output.first] =
        read_recorded_file(recorded_file(path.parent_path().parent_path(), output.second));
  }
  return recorded;
} catch (const std::runtime_error& problem) {
  throw UsageError(fmt::format("{}: {}", path.string(), problem.what()));
}

}  // namespace

void record_entry(const fs::path& folder, const v1::EntryKey& key, const v1::CallerEntry& entry) {
  recording::Entry recorded;
  recorded.set_format(kRecordingFormat);
  *recorded.mutable_key() = key;
  recorded.mutable_entry()->set_name(entry.name());
  recorded.mutable_entry()->set_target(entry.target());
  recorded.mutable_entry()->set_seconds(entry.seconds());
  for (const auto& output : entry.outputs())
    (*recorded.mutable_outputs())[output.first] = record_file(folder, output.second);
  const std::string name = to_hex(sha256(key.SerializeAsString()).substr(0, 16));
  fs::create_directories(folder / "entries");
  write_file(folder / "entries" / (name + ".json"), to_json(recorded, true));
}

size_t store_recorded_entries(const std::vector<fs::path>& paths, Client& client,
                              const CallOptions& call) {
  size_t stored = 0;
  try {
    for (; stored < paths.size(); ++stored) {
      const recording::Entry recorded = read_recorded_entry(paths[stored]);
      client.store_entry(recorded.key(), recorded.entry(), true, call);
    }
  } catch (const ServiceError& problem) {
    const bool is_old = problem.code() == StatusCode::kUnimplemented;
    if (!is_old && problem.code() != StatusCode::kPermissionDenied) throw;
    print_error(fmt::format("{} entries that the program made itself were passed over: {}",
                            grouped(paths.size() - stored),
                            is_old ? "the daemon is of release 1.0" : printable(problem.what())));
  }
  return stored;
}

}  // namespace kiln::cli
