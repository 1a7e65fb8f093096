#include "common/nvjitlink/call.h"

namespace kiln {
namespace {

uint64_t widened(int number) { return static_cast<uint64_t>(number); }
int read_int(wire::Reader& reader) { return static_cast<int>(reader.number()); }

}  // namespace

void write_link_call(wire::Writer& writer, const LinkCall& call) {
  writer.texts(call.options)
      .number(call.complete)
      .number(call.stop_at_failure)
      .number(call.inputs.size());
  for (const LinkCall::Input& input : call.inputs) {
    writer.number(widened(input.kind)).number(input.name.has_value());
    if (input.name) writer.text(*input.name);
    writer.text(input.data);
  }
}

LinkCall read_link_call(wire::Reader& reader) {
  LinkCall call{.options = reader.texts(),
                .complete = reader.number() != 0,
                .stop_at_failure = reader.number() != 0};
  for (uint64_t left = reader.number(); left > 0; --left) {
    LinkCall::Input& input = call.inputs.emplace_back();
    input.kind = read_int(reader);
    if (reader.number() != 0) input.name = reader.text();
    input.data = reader.text();
  }
  return call;
}

void write_link_output(wire::Writer& writer, const LinkOutput& output) {
  writer.number(output.results.size());
  for (const int result : output.results) writer.number(widened(result));
  for (const LinkOutput::Part& part : output.parts)
    writer.number(widened(part.size_result))
        .number(part.size)
        .number(widened(part.result))
        .text(part.data);
  writer.text(output.standard_output).text(output.standard_error);
}

LinkOutput read_link_output(wire::Reader& reader) {
  LinkOutput output;
  for (uint64_t left = reader.number(); left > 0; --left)
    output.results.push_back(read_int(reader));
  for (LinkOutput::Part& part : output.parts)
    part = {read_int(reader), reader.number(), read_int(reader), reader.text()};
  output.standard_output = reader.text();
  output.standard_error = reader.text();
  return output;
}

}  // namespace kiln
