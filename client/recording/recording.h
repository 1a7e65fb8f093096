// What a program compiled, with its headers, so that another machine can do the same.
// Each file is written whole under a name made from its content, so processes can share a folder.
#pragma once

#include <map>
#include <set>

#include "client/warm/manifest.h"
#include "client/recording/recording.pb.h"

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

struct Recording {
  std::vector<WarmItem> items;
  // The files of its caller-made entries.
  std::vector<fs::path> entries;
  // The builds of NVRTC and of nvJitLink that they need: from id to where each was.
  std::map<std::string, std::string> toolchains;
  std::map<std::string, std::string> linkers;
};

// Throws a UsageError.
Recording read_recording(const fs::path& folder);

}  // namespace kiln::cli
