// Finds the files that may hold GPU code, by their content, in folders and in archives.
#pragma once

#include <functional>

#include "client/check/zip.h"
#include "kiln/v1/messages.pb.h"

namespace kiln::checking {

struct Binary {
  // For people.
  std::string path;
  v1::LinkInput::Kind kind;
  const MappedFile& file;
  // The JSON file beside a cubin, or "".
  std::string metadata;
};

class Walker {
 public:
  // `visit` may throw a Refusal, which goes to `fail` as does a file that cannot be read.
  Walker(std::function<void(const Binary&)> visit,
         std::function<void(const std::string& path, const v1::Error&)> fail)
      : visit_(std::move(visit)), fail_(std::move(fail)) {}

  // Each file once, however many links lead to it. Throws std::system_error for `path` itself.
  void walk(const fs::path& path);

 private:
  void walk_folder(const fs::path& folder);
  void take_file(const fs::path& path);
  void take_zip(const fs::path& file, const std::string& shown, int depth);
  void take_member(const Zip& zip, const Zip::Member& member, const std::string& shown, int depth);
  void take(const fs::path& path, const std::string& shown, std::string metadata, int depth);
  void or_fail(const std::string& shown, const std::function<void()>& work);

  std::function<void(const Binary&)> visit_;
  std::function<void(const std::string&, const v1::Error&)> fail_;
  // Of the outermost archive that is being read.
  uint64_t unpacked_ = 0;
  uint64_t max_unpacked_ = 0;
};

}  // namespace kiln::checking
