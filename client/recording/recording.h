// What a program compiled, with its headers, so that another machine can do the same.
// Each file is written whole under a name made from its content, so processes can share a folder.
#pragma once

#include <map>
#include <set>

#include "client/recording/recording.pb.h"
#include "common/base/files.h"
#include "kiln/file_source.h"

namespace kiln::cli {

constexpr uint32_t kRecordingFormat = 1;

// Throws std::runtime_error.
void check_recording_format(uint32_t format);

// Saves it under files/, and returns its digest in hex.
std::string record_file(const fs::path& folder, std::string_view bytes);
// Throws std::runtime_error if it is missing.
fs::path recorded_file(const fs::path& folder, const std::string& digest);
// Throws a UsageError if it has changed.
std::string read_recorded_file(const fs::path& file);

// Notes the files that one compile is told about, and saves them with it.
class Recorder : public FileSource {
 public:
  Recorder(fs::path folder, FileSource& disk) : folder_(std::move(folder)), disk_(disk) {}

  // Makes the folder. It and `save` throw std::system_error.
  static void prepare(const fs::path& folder);
  v1::FileAnswer answer(const v1::FileQuery& query) override;
  // The daemon also asks about files that it only guesses will be read. This leaves them out.
  void keep_only_read(const v1::Explanation& explanation);
  void save(const v1::CompileRequest& request, const v1::TargetResult& result,
            const fs::path& nvrtc);

 private:
  fs::path folder_;
  FileSource& disk_;
  std::map<std::string, v1::FileState> present_;
  std::set<std::string> absent_;
};

// The disk as one recorded compile saw it.
class RecordedFiles : public FileSource {
 public:
  RecordedFiles(const fs::path& folder, const recording::Compile& compile);

  // From now on, a path is absent only if the file beside `compile_file` says so, and else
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

// These two throw std::runtime_error. An entry replaces what the recording has for its key.
void record_link(const fs::path& folder, v1::LinkRequest request, bool partial,
                 const fs::path& library);
void record_entry(const fs::path& folder, const v1::ExplainMissRequest& key,
                  const v1::CallerEntry& entry, std::string_view recipe);

}  // namespace kiln::cli
