// Protobuf's JSON mapping, with the proto's own field names and with default values printed.
#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace kiln {

std::string to_json(const google::protobuf::Message& message, bool indented = false);

// Parses `json` into `message`. On failure, throws a ServiceError that says what is wrong.
void from_json(const std::string& json, google::protobuf::Message& message);

// Returns `text` as a JSON string literal, including the quotes. Control characters are escaped.
std::string json_string(std::string_view text);

}  // namespace kiln
