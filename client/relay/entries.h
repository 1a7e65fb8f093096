// Looks up and stores caller-made entries, for tools whose compiler runs in the program. Entries go
// to the daemon, and to the recording if there is one. The functions throw a ServiceError if the
// daemon cannot be used.
#pragma once

#include "client/relay/call.h"

namespace kiln::cli {

using MaybeEntry = std::optional<v1::CallerEntry>;

struct Key {
  struct Field {
    v1::KeyField::Kind kind;
    // The name by which the user knows the input. The name goes to the daemon, and the value does
    // not.
    std::string name;
    std::string value;
  };

  // Identifies all the inputs that the outputs depend on.
  std::string digest;
  // The same inputs by name, so that a miss can say which has changed. Give at least one SOURCE
  // field, and the FILE fields in the order in which they were read: another caller's compile is
  // compared only if its source is the same, and only up to the first file that differs.
  std::vector<Field> fields;
  // What another process needs to repeat the compile. It goes only into a recording.
  std::string recipe;
};

// `get`, `put` and `get_or_make` do not set the call's outcome, so their caller must. `get` returns
// nullopt for a miss.
MaybeEntry get(Call& call, const Key& key);
void put(Call& call, const Key& key, const v1::CallerEntry& entry);
// Returns the entry for a hit. For a miss, calls `make` once, stores what it returns, and returns
// nullopt. Other callers who want the entry wait meanwhile, for as long as the process makes
// progress.
MaybeEntry get_or_make(Call& call, const Key& key, const std::function<MaybeEntry()>& make);

// Saves the entry in the recording, if there is a recording, and replaces any entry there for the
// same key. The functions above call this themselves.
void record(Call& call, const Key& key, const v1::CallerEntry& entry);

// Returns the question to pass to Call::compiled once the entry has been stored.
v1::ExplainMissRequest question_about(const Call& call, const Key& key);

// Compares two entries for --verify, and lists the outputs whose bytes differ.
Comparison compare_outputs(const v1::CallerEntry& stored, const v1::CallerEntry& fresh);

}  // namespace kiln::cli
