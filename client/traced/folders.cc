#include "client/traced/folders.h"

#include <filesystem>

#include "common/base/text.h"

namespace kiln::traced {
namespace {

// A placeholder is a number between these two characters.
constexpr char kOpen = '\x01';
constexpr char kClose = '\x02';

// A compiler, the shell and make would each quote other characters in a way of their own.
bool is_plain_in_path(char c) {
  return is_identifier_char(c) || (c & 0x80) != 0 ||
         std::string_view("/.+-@~ ").find(c) != std::string_view::npos;
}

std::string quoted_as(Folders::Quoting quoting, std::string_view path) {
  return quoting == Folders::Quoting::kMake ? replace_all(path, " ", "\\ ") : std::string(path);
}

bool starts_word(std::string_view text, size_t at) {
  if (at == 0 || text[at - 1] == ' ' || !is_plain_in_path(text[at - 1])) return true;
  // A word also starts after the escape sequence of a colour.
  const size_t escape = text.rfind("\x1b[", at);
  return escape != std::string_view::npos &&
         text.find_first_not_of("0123456789;", escape + 2) == at - 1;
}

const Folders::Folder* deepest(const std::vector<Folders::Folder>& folders, std::string_view path,
                               const Folders::Folder* best) {
  for (const Folders::Folder& folder : folders) {
    if (is_within(path, folder.path) && (best == nullptr || folder.path.size() > best->path.size()))
      best = &folder;
  }
  return best;
}

}  // namespace

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

bool is_plain_path(std::string_view path) { return std::ranges::all_of(path, is_plain_in_path); }

std::string normal_folder(std::string_view folder) {
  return (std::filesystem::path(folder) / "").lexically_normal().parent_path();
}

bool Folders::has_placeholder(std::string_view portable_path) {
  return portable_path.starts_with(kOpen);
}

std::string Folders::add_movable(std::string_view path) {
  const std::string_view bare = path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0));
  if (bare.empty() || bare.ends_with('/') || !is_plain_path(bare)) return std::string(path);
  const auto known = std::ranges::find(movable_, bare, &Folder::path);
  if (known != movable_.end()) return known->placeholder;
  movable_.push_back({std::string(bare), fmt::format("{}{}{}", kOpen, movable_.size(), kClose)});
  return movable_.back().placeholder;
}

void Folders::add_fixed(std::string_view path) {
  // A fixed folder matters only inside a movable folder.
  if (movable_owner(path) != nullptr) fixed_.push_back({std::string(path), ""});
}

const Folders::Folder* Folders::movable_owner(std::string_view path) const {
  return deepest(movable_, path, nullptr);
}

const Folders::Folder* Folders::owner(std::string_view path) const {
  return deepest(fixed_, path, movable_owner(path));
}

std::string Folders::portable_path(std::string_view path) const {
  const Folder* folder = owner(path);
  if (folder == nullptr || folder->placeholder.empty()) return std::string(path);
  return std::string(folder->placeholder).append(path.substr(folder->path.size()));
}

std::string Folders::portable_text(std::string_view text, Quoting quoting) const {
  std::vector<Folder> spelt;
  for (const auto* folders : {&movable_, &fixed_}) {
    for (const Folder& folder : *folders)
      spelt.push_back({quoted_as(quoting, folder.path), folder.placeholder});
  }
  std::string portable;
  for (size_t at = 0; at < text.size();) {
    const Folder* folder = deepest(spelt, text.substr(at), nullptr);
    if (folder != nullptr && !folder->placeholder.empty() && starts_word(text, at)) {
      portable += folder->placeholder;
      at += folder->path.size();
    } else {
      // An empty placeholder stands for the character itself.
      if ((portable += text[at++]).back() == kOpen) portable += kClose;
    }
  }
  return portable;
}

std::string Folders::expand(std::string_view portable, Quoting quoting) const {
  std::string text;
  for (size_t open = 0; (open = portable.find(kOpen)) != std::string_view::npos;) {
    const size_t close = portable.find(kClose, open);
    const auto index = parse_unsigned(portable.substr(open + 1, close - open - 1));
    if (close == std::string_view::npos || (index && *index >= movable_.size()))
      throw std::runtime_error("an entry names a folder that the command does not have");
    text.append(portable.substr(0, open));
    text.append(index ? quoted_as(quoting, movable_[*index].path) : std::string(1, kOpen));
    portable.remove_prefix(close + 1);
  }
  return text.append(portable);
}

}  // namespace kiln::traced
