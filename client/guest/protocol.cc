#include "client/guest/protocol.h"

#include <algorithm>
#include <cstdlib>

namespace kiln::protocol {

Message Message::parse(wire::Reader encoded) {
  Message message;
  while (!encoded.is_at_end()) {
    std::string tag = encoded.text();
    message.add(std::move(tag), encoded.text());
  }
  return message;
}

std::optional<Message> Message::receive(int socket) {
  std::optional<wire::Reader> encoded = wire::Reader::receive(socket);
  return encoded ? std::optional(parse(std::move(*encoded))) : std::nullopt;
}

Message Message::ask(int socket) const {
  send(socket);
  return parse(wire::Reader::spin_and_expect(socket));
}

void Message::send(int socket) const {
  wire::Writer encoded;
  for (const auto& [tag, value] : fields_) encoded.text(tag).text(value);
  encoded.send(socket);
}

Message& Message::add(std::string tag, std::string value) {
  fields_.emplace_back(std::move(tag), std::move(value));
  return *this;
}

Message& Message::add_each(const std::string& tag, const std::vector<std::string>& values) {
  for (const std::string& value : values) add(tag, value);
  return *this;
}

bool Message::has(std::string_view tag) const {
  return std::ranges::find(fields_, tag, &Field::first) != fields_.end();
}

const std::string& Message::text(std::string_view tag) const {
  // It is never destroyed, since a program may compile while it exits.
  static const std::string& absent = *new std::string;
  const auto found = std::ranges::find(fields_, tag, &Field::first);
  return found == fields_.end() ? absent : found->second;
}

int64_t Message::number(std::string_view tag) const {
  return std::strtoll(text(tag).c_str(), nullptr, 10);
}

std::vector<std::string> Message::texts(std::string_view tag) const {
  std::vector<std::string> values;
  for (const Field& field : fields_) {
    if (field.first == tag) values.push_back(field.second);
  }
  return values;
}

}  // namespace kiln::protocol
