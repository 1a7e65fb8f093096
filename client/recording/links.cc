#include "client/recording/links.h"

#include "client/console/command.h"
#include "client/recording/recording.pb.h"
#include "common/base/digest.h"
#include "common/base/json.h"
#include "common/base/path_text.h"
#include "common/base/text.h"
#include "common/nvrtc/source_text.h"

namespace kiln::cli {

void record_link(const fs::path& folder, v1::LinkRequest request, bool partial,
                 const fs::path& library) {
  recording::Step step;
  for (v1::LinkInput& input : *request.mutable_inputs()) {
    step.add_inputs(record_file(folder, input.data()));
    input.clear_data();
  }
  step.set_partial(partial);
  *step.mutable_link() = std::move(request);
  // Before the library's path is added, so that a run elsewhere adds nothing.
  const std::string name = to_hex(sha256(step.SerializeAsString()).substr(0, 16));
  step.set_format(kRecordingFormat);
  step.set_library(valid_utf8(library.native()));
  fs::create_directories(folder / "steps");
  write_file(folder / "steps" / (name + ".json"), to_json(step, true));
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
  // Its inputs are read when its turn comes.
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

}  // namespace kiln::cli
