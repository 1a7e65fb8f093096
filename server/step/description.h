// Describes the inputs of a compile in the user's terms, so that a later miss can be explained.
#pragma once

#include <string>
#include <vector>

#include "common/base/digest.h"
#include "common/base/text.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

using Fields = std::vector<v1::KeyField>;

struct Description {
  // Compiles of one tool that have the same name are compared with each other.
  std::string name;
  // Several fields may have the same kind and name. Each file comes after the file that includes
  // it.
  Fields fields;

  // Appends a field. Only a digest of `value` is kept.
  void add(v1::KeyField::Kind kind, std::string_view field_name, std::string_view value) {
    v1::KeyField& field = fields.emplace_back();
    field.set_kind(kind);
    field.set_name(valid_utf8(field_name));
    field.set_digest(sha256(value));
  }
};

}  // namespace kiln
