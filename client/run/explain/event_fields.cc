#include "client/run/explain/event_fields.h"

#include <google/protobuf/text_format.h>

#include "common/base/text.h"

namespace kiln::explaining {
namespace {

namespace pb = google::protobuf;

// `path` is as in "launch.grid.x". A path that names no field is passed over.
void set_field(pb::Message& message, std::string_view path, const std::string& value) {
  const std::string name(path.substr(0, path.find('.')));
  const pb::FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  if (field == nullptr || field->is_repeated()) return;
  const pb::Reflection& reflection = *message.GetReflection();
  if (field->type() == pb::FieldDescriptor::TYPE_MESSAGE) {
    if (consume(path, name + "."))
      set_field(*reflection.MutableMessage(&message, field), path, value);
  } else if (field->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING) {
    const bool is_text = field->type() == pb::FieldDescriptor::TYPE_STRING;
    reflection.SetString(&message, field, is_text ? valid_utf8(value) : value);
  } else {
    pb::TextFormat::ParseFieldValueFromString(value, field, &message);
  }
}

}  // namespace

Event event_in(const protocol::Message& message) {
  Event event;
  for (const auto& [tag, value] : message.fields()) set_field(event, tag, value);
  return event;
}

}  // namespace kiln::explaining
