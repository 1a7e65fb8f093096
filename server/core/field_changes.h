// Which inputs differ between two compiles, as far as a caller may be told.
#pragma once

#include <optional>

#include "server/step/description.h"

namespace kiln {

struct FieldChange {
  v1::KeyField::Kind kind;
  std::string name;
};

using FieldChanges = std::vector<FieldChange>;

// In both calls, each list has one field for each kind and name. `ours` are the caller's own.

// The changes that caused the miss, without those that merely follow from them. A field that only
// `theirs` has is described by its kind, as in "an option", unless `may_name_theirs` is set.
FieldChanges changes_between(const Fields& ours, const Fields& theirs, bool may_name_theirs);

// The same for a compile of another caller, whose inputs this caller has not shown that it knows.
// Returns nothing unless both have the same source. The result names at most one option, variable
// or path, and it does not depend on any file after the first that differs, so that the caller
// cannot test guesses of the other's inputs one by one.
std::optional<FieldChanges> changes_from_stranger(const Fields& ours, const Fields& theirs);

}  // namespace kiln
