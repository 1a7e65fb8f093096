#include "server/core/field_changes.h"

#include <deque>
#include <map>

#include "common/base/path_text.h"

namespace kiln {
namespace {

using Field = v1::KeyField;
using FieldList = std::vector<const Field*>;
using FieldKinds = std::initializer_list<Field::Kind>;

FieldChange unnamed_change(Field::Kind kind) {
  switch (kind) {
    case Field::PATH: return {kind, "a path"};
    case Field::SOURCE: return {kind, "the source"};
    case Field::OPTION: return {kind, "an option"};
    case Field::FILE: return {kind, "a file"};
    case Field::VARIABLE: return {kind, "a variable"};
    case Field::GPU: return {kind, "the GPU"};
    case Field::COMPILER: return {kind, "the compiler"};
    default: return {kind, "another input"};
  }
}

// The fields of the given kinds that differ between two compiles. `changed` and `added` point into
// `ours`, and `gone` points into `theirs`.
struct FieldDifference {
  FieldDifference(const Fields& ours, const Fields& theirs, FieldKinds kinds) {
    std::map<std::pair<int, std::string_view>, const Field*> unmatched;
    for (const Field& field : theirs) {
      if (has(kinds, field.kind())) unmatched[{field.kind(), field.name()}] = &field;
    }
    for (const Field& field : ours) {
      if (!has(kinds, field.kind())) continue;
      const auto match = unmatched.extract({field.kind(), field.name()});
      if (!match) {
        added.push_back(&field);
      } else if (match.mapped()->digest() != field.digest()) {
        changed.push_back(&field);
      }
    }
    for (const auto& [name, field] : unmatched) gone.push_back(field);
  }

  bool empty() const { return changed.empty() && added.empty() && gone.empty(); }

  // Pairs each added file with a gone file of the same `identity`, and removes both from their
  // lists. Returns the added files that were paired.
  FieldList take_pairs(const std::function<std::string(const Field&)>& identity) {
    std::multimap<std::string, const Field*> unpaired;
    for (const Field* field : gone) unpaired.emplace(identity(*field), field);
    FieldList paired;
    for (const Field* field : std::exchange(added, {}))
      (unpaired.extract(identity(*field)) ? paired : added).push_back(field);
    gone.clear();
    for (const auto& [name, field] : unpaired) gone.push_back(field);
    return paired;
  }

  FieldList changed;
  FieldList added;
  FieldList gone;
};

void add_changes(const FieldList& fields, bool may_name, FieldChanges& changes) {
  for (const Field* field : fields) {
    changes.push_back(may_name ? FieldChange{field->kind(), field->name()}
                               : unnamed_change(field->kind()));
  }
}

void add_changes(const FieldDifference& difference, bool may_name_theirs, FieldChanges& changes) {
  add_changes(difference.changed, true, changes);
  add_changes(difference.added, true, changes);
  add_changes(difference.gone, may_name_theirs, changes);
}

bool has_kind(const Fields& fields, Field::Kind kind) {
  return std::ranges::find(fields, kind, &Field::kind) != fields.end();
}

// Walks the other compile's files in the order in which they were read. The caller has all the
// files before the first that differs, and they already reveal that file's name.
std::optional<FieldChange> first_changed_file(const Fields& ours, const Fields& theirs) {
  std::map<std::string_view, std::deque<const Field*>> by_base_name;
  for (const Field& field : ours) {
    if (field.kind() == Field::FILE) by_base_name[base_name(field.name())].push_back(&field);
  }
  for (const Field& field : theirs) {
    if (field.kind() != Field::FILE) continue;
    std::deque<const Field*>& candidates = by_base_name[base_name(field.name())];
    if (candidates.empty()) return unnamed_change(Field::FILE);
    if (candidates.front()->digest() != field.digest())
      return FieldChange{Field::FILE, candidates.front()->name()};
    candidates.pop_front();
  }
  for (const auto& [name, added] : by_base_name) {
    if (!added.empty()) return FieldChange{Field::FILE, added.front()->name()};
  }
  return std::nullopt;
}

}  // namespace

FieldChanges changes_between(const Fields& ours, const Fields& theirs, bool may_name_theirs) {
  FieldChanges changes;
  add_changes(
      FieldDifference(ours, theirs,
                      {Field::SOURCE, Field::OPTION, Field::VARIABLE, Field::GPU, Field::COMPILER}),
      may_name_theirs, changes);

  // A tree may lie elsewhere than it did, so a file is also known by its base name.
  FieldDifference files(ours, theirs, {Field::FILE});
  const auto name_of = [](const Field& file) { return std::string(base_name(file.name())); };
  const FieldList moved =
      files.take_pairs([&](const Field& file) { return name_of(file) + "/" + file.digest(); });
  add_changes(files.changed, true, changes);
  add_changes(files.take_pairs(name_of), true, changes);
  const FieldDifference paths(ours, theirs, {Field::PATH});
  add_changes(paths.changed, true, changes);

  // Any of the changes above can make a compile read other files, or show its paths. So each of
  // the following is the cause only if there is no better one.
  if (changes.empty()) add_changes(files.added, true, changes);
  if (changes.empty()) add_changes(files.gone, may_name_theirs, changes);
  if (changes.empty()) add_changes(paths, may_name_theirs, changes);
  if (changes.empty()) {
    for (const Field* file : moved) changes.push_back({Field::PATH, file->name()});
  }
  if (changes.empty())
    add_changes(FieldDifference(ours, theirs, {Field::DERIVED}), may_name_theirs, changes);
  return changes;
}

std::optional<FieldChanges> changes_from_stranger(const Fields& ours, const Fields& theirs) {
  // A tool that gives no source has it within a digest, such as its framework's own key.
  const Field::Kind source = has_kind(theirs, Field::SOURCE) ? Field::SOURCE : Field::DERIVED;
  if (!has_kind(theirs, source) || !FieldDifference(ours, theirs, {source}).empty())
    return std::nullopt;

  // There are few GPUs and compilers, so a caller could try them all anyway.
  FieldChanges changes;
  add_changes(FieldDifference(ours, theirs, {Field::GPU, Field::COMPILER}), false, changes);

  const FieldDifference settings(ours, theirs, {Field::PATH, Field::OPTION, Field::VARIABLE});
  // The answer is the same whether the other has our field with another value, or a field of
  // another name. So it does not confirm a guessed name.
  if (settings.changed.size() + settings.added.size() == 1 &&
      settings.changed.size() + settings.gone.size() <= 1) {
    add_changes(settings.changed.empty() ? settings.added : settings.changed, true, changes);
  } else if (!settings.empty()) {
    FieldChanges all;
    add_changes(settings, false, all);
    changes.push_back(unnamed_change(std::ranges::max(all, {}, &FieldChange::kind).kind));
  }

  if (changes.empty())
    changes.push_back(first_changed_file(ours, theirs).value_or(unnamed_change(Field::DERIVED)));
  return changes;
}

}  // namespace kiln
