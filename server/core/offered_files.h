// The files that a unary request describes. Of any other, nothing is known.
#pragma once

#include <unordered_map>

#include "kiln/file_source.h"

namespace kiln {

class OfferedFiles : public FileSource {
 public:
  // `offered` must outlive this.
  explicit OfferedFiles(const v1::OfferedFiles& offered) {
    const int count = std::min(offered.query().paths_size(), offered.answer().files_size());
    for (int i = 0; i < count; ++i)
      states_.emplace(offered.query().paths(i), &offered.answer().files(i));
  }

  v1::FileAnswer answer(const v1::FileQuery& query) override {
    v1::FileAnswer answer;
    for (const std::string& path : query.paths()) {
      v1::FileState& state = *answer.add_files();
      state.set_kind(v1::FileState::UNREADABLE);
      if (const auto found = states_.find(path); found != states_.end()) state = *found->second;
    }
    return answer;
  }

 private:
  std::unordered_map<std::string_view, const v1::FileState*> states_;
};

}  // namespace kiln
