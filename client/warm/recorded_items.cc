#include "client/warm/recorded_items.h"

#include "client/console/command.h"
#include "client/console/print.h"
#include "common/base/json.h"
#include "common/base/path_text.h"
#include "common/config/input_limits.h"
#include "common/nvrtc/source_text.h"

namespace kiln::cli {
namespace {

WarmItem read_item(const fs::path& folder, const fs::path& path, Recording& recording) {
  recording::Compile compile;
  // The file holds a whole request with its source, so it may be as large as a message.
  from_json(read_text_file(path, message_size_limit().bytes), compile);
  check_recording_format(compile.format());
  recording.toolchains[compile.request().toolchain()] = compile.nvrtc();
  const std::string name = fs::path(compile.request().program().name()).filename();
  return {fmt::format("{} {}", path.stem().string().substr(0, 8), name), compile.request(),
          compile.failed(), std::make_shared<RecordedFiles>(folder, compile), path};
}

void read_recorded_link(const fs::path& folder, const fs::path& path, Recording& recording) {
  recording::Step step;
  from_json(read_text_file(path), step);
  check_recording_format(step.format());
  if (step.inputs_size() != step.link().inputs_size())
    throw std::runtime_error("it must have one digest for each input");
  std::vector<fs::path> files;
  for (const std::string& digest : step.inputs()) files.push_back(recorded_file(folder, digest));
  recording.linkers[step.link().linker()] = step.library();
  const std::string first = files.empty() ? "" : step.link().inputs(0).name();
  // The link's inputs are read only when the link is about to be sent.
  const auto load = [files, recorded = step.link()] {
    v1::LinkRequest request = recorded;
    auto input = request.mutable_inputs()->begin();
    for (const fs::path& file : files) input++->set_data(read_recorded_file(file));
    return request;
  };
  recording.items.push_back(
      {.name = fmt::format("{} {} {}", path.stem().string().substr(0, 8),
                           step.partial() ? "input" : "link", base_name(first)),
       .optional = true,
       .place = path,
       .link = load,
       .partial = step.partial()});
}

// Reads a recorded entry, together with the content of its outputs.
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

Recording read_recording(const fs::path& folder) {
  std::set<fs::path> paths;
  bool is_recording = false;
  // Git and some archives drop a folder that is empty.
  for (const char* part : {"compiles", "steps", "entries"}) {
    if (!fs::is_directory(folder / part)) continue;
    is_recording = true;
    paths.insert(fs::directory_iterator(folder / part), {});
  }
  if (!is_recording)
    throw UsageError(folder.string() + " is a folder, but not one from `kiln run --record`");
  Recording recording;
  for (const fs::path& path : paths) {
    if (path.extension() != ".json") continue;
    try {
      if (path.parent_path().filename() == "entries") {
        recording.entries.push_back(path);
      } else if (path.parent_path().filename() == "steps") {
        read_recorded_link(folder, path, recording);
      } else {
        recording.items.push_back(read_item(folder, path, recording));
      }
    } catch (const std::runtime_error& problem) {
      throw UsageError(fmt::format("{}: {}", path.string(), problem.what()));
    }
  }
  if (recording.items.empty() && recording.entries.empty())
    throw UsageError(folder.string() + " records no compile");
  return recording;
}

std::optional<Recipe> read_recipe(const fs::path& entry) try {
  recording::Entry recorded;
  from_json(read_text_file(entry), recorded);
  check_recording_format(recorded.format());
  if (!recorded.has_recipe()) return std::nullopt;
  const fs::path file = recorded_file(entry.parent_path().parent_path(), recorded.recipe());
  return Recipe{recorded.key().tool(), recorded.entry().name(), read_recorded_file(file)};
} catch (const std::runtime_error& problem) {
  throw UsageError(fmt::format("{}: {}", entry.string(), problem.what()));
}

size_t store_recorded_entries(const std::vector<fs::path>& paths, Client& client,
                              const CallOptions& call) {
  size_t stored = 0;
  try {
    for (; stored < paths.size(); ++stored) {
      const recording::Entry recorded = read_recorded_entry(paths[stored]);
      client.store_entry(recorded.key(), recorded.entry(), true, call);
      if (recorded.fields().empty()) continue;
      // The daemon keeps the fields, and its answer does not matter here.
      v1::ExplainMissRequest fields;
      *fields.mutable_key() = recorded.key();
      fields.set_name(recorded.entry().name());
      *fields.mutable_fields() = recorded.fields();
      client.explain_miss(fields, call);
    }
  } catch (const ServiceError& problem) {
    if (problem.code() != StatusCode::kPermissionDenied) throw;
    print_error(fmt::format("could not store {} of the entries that the program made itself: {}",
                            grouped(paths.size() - stored), printable(problem.what())));
  }
  return stored;
}

}  // namespace kiln::cli
