// A variable such as CPATH puts its value into the paths that a compile depends on. Those paths go
// to the daemon, and values must not. So they are sent with a reference to the variable instead.
#pragma once

#include "client/traced/dependency.h"
#include "client/traced/invocation.h"

namespace kiln::traced {

class VariableValues {
 public:
  // Takes the words in the values of the variables that are among the dependencies.
  VariableValues(const Invocation& invocation, const States& known, const Dependencies& fresh = {});

  // For a manifest. The key holds each such variable's whole value, so wherever the key is the
  // same, `reveal_values` gives the same dependency back. Throws std::runtime_error for a path that
  // would be taken for a reference.
  std::string hide_in_dependency(const std::string& dependency) const;
  // For people, as in "$CPATH/tile.h".
  std::string hide_in_text(std::string_view text) const;

 private:
  struct Word {
    std::string text;
    std::string variable;
    size_t position;
  };

  std::string replace_words(std::string_view text,
                            const std::function<std::string(const Word&)>& reference) const;

  // The longest comes first.
  std::vector<Word> words_;
};

// A reference to a word that this caller's variable lacks becomes a path that names no file.
std::string reveal_values(std::string_view dependency, const Invocation& invocation);

}  // namespace kiln::traced
