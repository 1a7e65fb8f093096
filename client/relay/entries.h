// The seam for a tool whose compiler runs in the program: its entries, in the daemon and in the
// recording. The functions throw a ServiceError if the daemon cannot be used.
#pragma once

#include "client/relay/call.h"

namespace kiln::cli {

using MaybeEntry = std::optional<v1::CallerEntry>;

struct Key {
  struct Field {
    v1::KeyField::Kind kind;
    // As the user knows the input. The name goes to the daemon, and the value does not.
    std::string name;
    std::string value;
  };

  // Stands for all that the outputs depend on.
  std::string digest;
  // The same inputs by name, so that a miss can say which has changed. Give at least one SOURCE
  // field, and the FILE fields in the order in which they were read: another caller's compile is
  // compared only if its source is the same, and only up to the first file that differs.
  std::vector<Field> fields;
  // What could repeat the compile elsewhere. It goes only into a recording.
  std::string recipe;
};

// These three leave the call's outcome to their caller.
MaybeEntry get(Call& call, const Key& key);
void put(Call& call, const Key& key, const v1::CallerEntry& entry);
// After a miss, calls `make` once and stores what it returns, while other callers wait. They wait
// for as long as the process makes progress. Returns the entry only for a hit.
MaybeEntry get_or_make(Call& call, const Key& key, const std::function<MaybeEntry()>& make);

// Saves the entry in the recording, if there is one, in place of what that has for the key. The
// functions above do so by themselves.
void record(Call& call, const Key& key, const v1::CallerEntry& entry);

// For Call::compiled, once the entry has been stored.
v1::ExplainMissRequest question_about(const Call& call, const Key& key);

// For --verify: the outputs whose bytes differ.
Comparison compare_outputs(const v1::CallerEntry& stored, const v1::CallerEntry& fresh);

}  // namespace kiln::cli
