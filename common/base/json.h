// Protobuf's JSON mapping, with the proto's own field names and with default values printed.
#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace kiln {

std::string to_json(const google::protobuf::Message& message, bool indented = false);

// Throws a ServiceError that says what does not parse.
void from_json(const std::string& json, google::protobuf::Message& message);

// `text` as a JSON string, quotes included. It holds no control characters.
std::string json_string(std::string_view text);

}  // namespace kiln
