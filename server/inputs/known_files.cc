#include "server/inputs/known_files.h"

#include "common/base/digest.h"
#include "common/base/errors.h"
#include "common/base/units.h"

namespace kiln {
namespace {

[[noreturn]] void bad_answer(const std::string& problem) {
  throw ServiceError(StatusCode::kInvalidArgument, "a FileAnswer " + problem);
}

void check_complete(const v1::FileAnswer& answer, const v1::FileQuery& query) {
  if (answer.files_size() != query.paths_size()) bad_answer("must have one state for each path");
}

FileFacts facts_from(const v1::FileState& state) {
  if (state.kind() != v1::FileState::PRESENT) return {state.kind()};
  if (state.sha256().size() != kDigestBytes) bad_answer("has a digest that is not 32 bytes");
  return {state.kind(), state.sha256(), state.size(), state.identity(), state.modified()};
}

// The paths usually come in the order of the offer, so each search starts where the last ended.
std::vector<FileFacts> facts_offered(const v1::OfferedFiles& offered,
                                     const std::vector<std::string>& paths) {
  const auto& listed = offered.query().paths();
  std::unordered_map<std::string_view, int> positions;
  std::vector<FileFacts> facts(paths.size(), {v1::FileState::UNREADABLE});
  int next = 0;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (next >= listed.size() || listed[next] != paths[i]) {
      if (positions.empty()) {
        for (int at = 0; at < listed.size(); ++at) positions.emplace(listed[at], at);
      }
      const auto found = positions.find(paths[i]);
      if (found == positions.end()) continue;
      next = found->second;
    }
    facts[i] = facts_from(offered.answer().files(next++));
  }
  return facts;
}

}  // namespace

v1::FileAnswer KnownFiles::ask(const v1::FileQuery& query) {
  asked_at_ = Clock::now();
  v1::FileAnswer answer = source_->answer(query);
  asked_at_ = Clock::time_point::max();
  check_complete(answer, query);
  return answer;
}

std::shared_ptr<const FileContent> KnownFiles::stored_content(const std::string& digest) {
  return is_proven(digest) ? contents_.find(digest) : nullptr;
}

void KnownFiles::know_only(const v1::OfferedFiles& offered) {
  check_complete(offered.answer(), offered.query());
  offered_ = &offered;
}

bool KnownFiles::stalled() const {
  return asked_at_.load() < Clock::now() - std::chrono::milliseconds(500);
}

bool KnownFiles::knows(const std::string& path) {
  const MutexLock lock(mutex_);
  return known_.contains(path);
}

bool KnownFiles::can_open(const std::string& path) {
  if (source_ == nullptr || offered_ != nullptr) return true;
  const MutexLock lock(mutex_);
  const auto found = known_.find(path);
  return found != known_.end() &&
         (found->second.sha256.empty() || stored_content(found->second.sha256) != nullptr);
}

std::vector<FileFacts> KnownFiles::facts(const std::vector<std::string>& paths) {
  if (offered_ != nullptr) return facts_offered(*offered_, paths);
  std::vector<FileFacts> facts(paths.size());
  if (source_ == nullptr || paths.empty()) return facts;
  const MutexLock lock(mutex_);
  v1::FileQuery query;
  std::vector<size_t> asked;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (const auto found = known_.find(paths[i]); found != known_.end()) {
      facts[i] = found->second;
    } else {
      query.add_paths(paths[i]);
      asked.push_back(i);
    }
  }
  if (asked.empty()) return facts;
  v1::FileAnswer answer = ask(query);
  auto state = answer.mutable_files()->begin();
  for (const size_t i : asked) known_[paths[i]] = facts[i] = facts_from(*state++);
  return facts;
}

OpenFile KnownFiles::open(const std::string& path, uint64_t largest) {
  OpenFile file{facts({path})[0]};
  if (file.facts.sha256.empty() || file.facts.size > largest || offered_ != nullptr) return file;
  const MutexLock lock(mutex_);
  file.content = stored_content(file.facts.sha256);
  if (file.content) return file;

  v1::FileQuery query;
  query.add_paths(path);
  query.set_want_content(true);
  v1::FileAnswer answer = ask(query);
  file.content = receive(path, *answer.mutable_files(0));
  file.facts = known_[path];
  return file;
}

void KnownFiles::fetch(const std::vector<std::string>& paths) {
  // Well within any client's limit on a message.
  constexpr uint64_t kBytesPerAnswer = kMiB;
  const MutexLock lock(mutex_);
  for (size_t next = 0; next < paths.size();) {
    v1::FileQuery query;
    query.set_want_content(true);
    for (uint64_t bytes = 0; next < paths.size() && bytes < kBytesPerAnswer; ++next) {
      query.add_paths(paths[next]);
      bytes += known_.at(paths[next]).size;
    }
    v1::FileAnswer answer = ask(query);
    for (int i = 0; i < query.paths_size(); ++i) receive(query.paths(i), *answer.mutable_files(i));
  }
}

std::shared_ptr<const FileContent> KnownFiles::receive(const std::string& path,
                                                       v1::FileState& state) {
  // The file may have changed since the first answer. What is compiled is what is recorded.
  const FileFacts& facts = known_[path] = facts_from(state);
  if (facts.sha256.empty()) return nullptr;
  // Otherwise one caller could put its text under the digest of another's header.
  if (sha256(state.content()) != facts.sha256) bad_answer("has content that is not its digest's");
  if (received_ != nullptr) *received_ += state.content().size();
  owner_.grant(Grants::Kind::kHeader, facts.sha256);
  return contents_.put(facts.sha256, std::move(*state.mutable_content()));
}

}  // namespace kiln
