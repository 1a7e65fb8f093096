// Reads and writes a recording: a program's compiles with their header files, from which another
// machine can repeat them. Each file is written whole, under a name that is made from its content,
// so several processes can share a folder.
#pragma once

#include <map>
#include <set>

#include "client/recording/recording.pb.h"
#include "common/base/files.h"
#include "kiln/file_source.h"

namespace kiln::cli {

constexpr uint32_t kRecordingFormat = 1;

// Throws std::runtime_error unless `format` is kRecordingFormat.
void check_recording_format(uint32_t format);

// Saves `bytes` under the recording's files/ folder, and returns their digest in hex.
std::string record_file(const fs::path& folder, std::string_view bytes);
// Returns the path of the recorded file with this digest. Throws std::runtime_error if the file is
// missing.
fs::path recorded_file(const fs::path& folder, const std::string& digest);
// Returns the content of a recorded file. Throws a UsageError if the content no longer matches the
// digest in the file's name.
std::string read_recorded_file(const fs::path& file);

// Answers the daemon's questions about files from `disk` for one compile, and notes the answers, so
// that `save` can record the files with the compile.
class Recorder : public FileSource {
 public:
  Recorder(fs::path folder, FileSource& disk) : folder_(std::move(folder)), disk_(disk) {}

  // Creates the recording's folders. `prepare` and `save` throw std::system_error.
  static void prepare(const fs::path& folder);
  v1::FileAnswer answer(const v1::FileQuery& query) override;
  // Forgets the files that the compile did not read. The daemon also asks about files that it only
  // guesses will be read.
  void keep_only_read(const v1::Explanation& explanation);
  void save(const v1::CompileRequest& request, const v1::TargetResult& result,
            const fs::path& nvrtc);

 private:
  fs::path folder_;
  FileSource& disk_;
  std::map<std::string, v1::FileState> present_;
  std::set<std::string> absent_;
};

// Answers the daemon's questions about files from a recording, as the recorded compile saw them.
class RecordedFiles : public FileSource {
 public:
  RecordedFiles(const fs::path& folder, const recording::Compile& compile);

  // By default, every path that was not recorded is reported as absent. After this call, such a
  // path is absent only if the list in absent/ for `compile_file` has it, and is otherwise
  // unreadable. Throws std::runtime_error.
  void know_only_what_was_seen(const fs::path& compile_file);
  bool knows_absent_paths() const { return absent_ && !absent_->empty(); }
  v1::FileAnswer answer(const v1::FileQuery& query) override;

 private:
  fs::path path_of(const v1::FileState& state) const;

  fs::path folder_;
  std::map<std::string, v1::FileState> files_;
  std::optional<std::set<std::string>> absent_;
};

// These add a link or a caller-made entry to the recording, and throw std::runtime_error on
// failure. An entry replaces any entry that the recording has for the same key.
void record_link(const fs::path& folder, v1::LinkRequest request, bool partial,
                 const fs::path& library);
void record_entry(const fs::path& folder, const v1::ExplainMissRequest& key,
                  const v1::CallerEntry& entry, std::string_view recipe);

}  // namespace kiln::cli
