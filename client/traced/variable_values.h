// Keeps the values of environment variables out of what is sent to the daemon. A variable such as
// CPATH puts its value into the paths that a compile depends on, and those paths go to the daemon.
// So each such part of a path is replaced by a reference to the variable.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/invocation.h"

namespace kiln::traced {

class VariableValues {
 public:
  // Collects the words to hide, from the values of the variables that `known` and `fresh` list.
  VariableValues(const Invocation& invocation, const States& known, const Dependencies& fresh = {});

  // Returns the dependency with references in place of values, for a manifest. The key covers each
  // such variable's whole value, so any caller with the same key gets the same dependency back from
  // `reveal_values`. Throws std::runtime_error for a path that would be mistaken for a reference.
  std::string hide_in_dependency(const std::string& dependency) const;
  // Returns the text with variables' names in place of values, as in "$CPATH/tile.h", for display.
  std::string hide_in_text(std::string_view text) const;

 private:
  struct Word {
    std::string text;
    std::string variable;
    size_t position;
  };

  std::string replace_words(std::string_view text,
                            const std::function<std::string(const Word&)>& reference) const;

  // Sorted by length, with the longest word first.
  std::vector<Word> words_;
};

// Reverses `hide_in_dependency`, using this caller's variables. A reference to a word that the
// variable lacks becomes a path that names no file.
std::string reveal_values(std::string_view dependency, const Invocation& invocation);

}  // namespace kiln::traced
