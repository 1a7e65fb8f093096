// Finds which inputs differ between two compiles, revealing only what the caller may know.
#pragma once

#include <optional>

#include "server/step/description.h"

namespace kiln {

struct FieldChange {
  v1::KeyField::Kind kind;
  std::string name;
};

using FieldChanges = std::vector<FieldChange>;

// In both functions, `ours` holds the fields of the caller's compile and `theirs` those of an
// earlier compile. Each list has at most one field with a given kind and name.

// Returns the changes that caused the miss, without those that merely follow from them. A field
// that only `theirs` has is described by its kind, as in "an option", unless `may_name_theirs` is
// set.
FieldChanges changes_between(const Fields& ours, const Fields& theirs, bool may_name_theirs);

// Like changes_between(), but for a compile of another caller, whose inputs this caller has not
// shown that it knows. Returns nothing unless both have the same source. The result names at most
// one option, variable or path, and it does not depend on any file after the first that differs, so
// that the caller cannot test guesses of the other's inputs one by one.
std::optional<FieldChanges> changes_from_stranger(const Fields& ours, const Fields& theirs);

}  // namespace kiln
