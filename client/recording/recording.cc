#include "client/recording/recording.h"

#include "client/console/command.h"
#include "common/base/digest.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/config/cpu_kind.h"
#include "common/nvrtc/source_text.h"

namespace kiln::cli {
namespace {

fs::path absent_file_for(const fs::path& compile_file) {
  return compile_file.parent_path().parent_path() / "absent" / compile_file.filename();
}

}  // namespace

RecordedFiles::RecordedFiles(const fs::path& folder, const recording::Compile& compile)
    : folder_(folder / "files") {
  for (const recording::File& file : compile.files()) {
    v1::FileState& state = files_[file.path()];
    state.set_kind(v1::FileState::PRESENT);
    state.set_sha256(from_hex(file.sha256()).value_or(""));
    state.set_size(fs::file_size(path_of(state)));
    state.set_identity(file.identity());
    state.set_modified(file.modified());
  }
}

void RecordedFiles::know_only_what_was_seen(const fs::path& compile_file) {
  recording::Absent absent;
  if (const fs::path file = absent_file_for(compile_file); fs::exists(file)) {
    from_json(read_text_file(file), absent);
    check_recording_format(absent.format());
  }
  absent_.emplace(absent.paths().begin(), absent.paths().end());
}

v1::FileAnswer RecordedFiles::answer(const v1::FileQuery& query) {
  v1::FileAnswer answer;
  for (const std::string& path : query.paths()) {
    v1::FileState& state = *answer.add_files();
    if (const auto found = files_.find(path); found != files_.end()) {
      state = found->second;
      if (query.want_content()) state.set_content(read_recorded_file(path_of(state)));
    } else if (absent_ && !absent_->contains(path)) {
      state.set_kind(v1::FileState::UNREADABLE);
    }
  }
  return answer;
}

fs::path RecordedFiles::path_of(const v1::FileState& state) const {
  return folder_ / to_hex(state.sha256());
}

void check_recording_format(uint32_t format) {
  if (format == kRecordingFormat) return;
  throw std::runtime_error(
      fmt::format("it has format {}, and this release reads format {}", format, kRecordingFormat));
}

std::string record_file(const fs::path& folder, std::string_view bytes) {
  std::string digest = to_hex(sha256(bytes));
  if (!fs::exists(folder / "files" / digest)) write_file(folder / "files" / digest, bytes);
  return digest;
}

fs::path recorded_file(const fs::path& folder, const std::string& digest) {
  fs::path file = folder / "files" / to_hex(from_hex(digest).value_or(""));
  if (!fs::is_regular_file(file)) throw std::runtime_error(file.string() + " is missing");
  return file;
}

std::string read_recorded_file(const fs::path& file) {
  std::string bytes = read_file(file);
  if (to_hex(sha256(bytes)) != file.filename())
    throw UsageError(file.string() + " has changed since it was recorded");
  return bytes;
}

void Recorder::prepare(const fs::path& folder) {
  for (const char* part : {"absent", "compiles", "cpus", "files"})
    fs::create_directories(folder / part);
  // An empty file names each kind of CPU on which a run has added to the recording.
  write_file(folder / "cpus" / cpu_kind(), "");
}

v1::FileAnswer Recorder::answer(const v1::FileQuery& query) {
  v1::FileAnswer answer = disk_.answer(query);
  for (int i = 0; i < query.paths_size(); ++i) {
    if (answer.files(i).kind() == v1::FileState::PRESENT)
      present_[query.paths(i)] = answer.files(i);
    if (answer.files(i).kind() == v1::FileState::ABSENT) absent_.insert(query.paths(i));
  }
  return answer;
}

void Recorder::keep_only_read(const v1::Explanation& explanation) {
  // A compile that cannot be cached has no list of look-ups.
  if (!explanation.cached()) return;
  std::set<std::string> read;
  for (const v1::Explanation::LookUp& look_up : explanation.look_ups())
    read.insert(look_up.sha256());
  std::erase_if(present_,
                [&](const auto& file) { return !read.contains(to_hex(file.second.sha256())); });
}

void Recorder::save(const v1::CompileRequest& request, const v1::TargetResult& result,
                    const fs::path& nvrtc) {
  recording::Compile compile;
  compile.set_format(kRecordingFormat);
  compile.set_nvrtc(valid_utf8(nvrtc.native()));
  compile.set_failed(result.has_error());
  *compile.mutable_request() = request;
  // The source is saved as text if it is valid UTF-8, so that people can read the recording.
  v1::Program& program = *compile.mutable_request()->mutable_program();
  if (const std::string source = program.source_data(); valid_utf8(source) == source)
    program.set_source(source);

  for (auto& [path, state] : present_) {
    if (!fs::exists(folder_ / "files" / to_hex(state.sha256()))) {
      v1::FileQuery query;
      query.add_paths(path);
      query.set_want_content(true);
      if (state.content().empty()) state = disk_.answer(query).files(0);
      if (state.kind() != v1::FileState::PRESENT) continue;
      write_file(folder_ / "files" / to_hex(state.sha256()), state.content());
    }
    recording::File& file = *compile.add_files();
    file.set_path(path);
    file.set_sha256(to_hex(state.sha256()));
    file.set_identity(state.identity());
    file.set_modified(state.modified());
  }
  // The artifact's id leaves out temporary folders, so a second run adds nothing.
  const std::string name =
      to_hex(sha256(result.has_artifact() ? result.artifact().id() : request.SerializeAsString()));
  const fs::path file = folder_ / "compiles" / (name.substr(0, 32) + ".json");
  recording::Absent absent;
  absent.set_format(kRecordingFormat);
  absent.mutable_paths()->Assign(absent_.begin(), absent_.end());
  write_file(absent_file_for(file), to_json(absent));
  write_file(file, to_json(compile, true));
}

void record_link(const fs::path& folder, v1::LinkRequest request, bool partial,
                 const fs::path& library) {
  recording::Step step;
  for (v1::LinkInput& input : *request.mutable_inputs()) {
    step.add_inputs(record_file(folder, input.data()));
    input.clear_data();
  }
  step.set_partial(partial);
  *step.mutable_link() = std::move(request);
  // The name is computed before the library's path is set, so that a run with the library elsewhere
  // adds no second file.
  const std::string name = to_hex(sha256(step.SerializeAsString()).substr(0, 16));
  step.set_format(kRecordingFormat);
  step.set_library(valid_utf8(library.native()));
  fs::create_directories(folder / "steps");
  write_file(folder / "steps" / (name + ".json"), to_json(step, true));
}

void record_entry(const fs::path& folder, const v1::ExplainMissRequest& key,
                  const v1::CallerEntry& entry, std::string_view recipe) {
  recording::Entry recorded;
  recorded.set_format(kRecordingFormat);
  *recorded.mutable_key() = key.key();
  *recorded.mutable_fields() = key.fields();
  if (!recipe.empty()) recorded.set_recipe(record_file(folder, recipe));
  recorded.mutable_entry()->set_name(entry.name());
  recorded.mutable_entry()->set_target(entry.target());
  recorded.mutable_entry()->set_seconds(entry.seconds());
  for (const auto& output : entry.outputs())
    (*recorded.mutable_outputs())[output.first] = record_file(folder, output.second);
  const std::string name = to_hex(sha256(key.key().SerializeAsString()).substr(0, 16));
  fs::create_directories(folder / "entries");
  write_file(folder / "entries" / (name + ".json"), to_json(recorded, true));
}

}  // namespace kiln::cli
