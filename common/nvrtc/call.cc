#include "common/nvrtc/call.h"

namespace kiln {

void write_call(wire::Writer& writer, const NvrtcCall& call) {
  writer.text(call.name).text(call.source).texts(call.header_names).texts(call.header_texts);
  writer.texts(call.options).texts(call.name_expressions).text(call.working_directory);
}

NvrtcCall read_call(wire::Reader& reader) {
  NvrtcCall call{reader.text(),  reader.text(),  reader.texts(), reader.texts(),
                 reader.texts(), reader.texts(), reader.text()};
  if (call.header_names.size() != call.header_texts.size()) throw wire::Broken("unpaired headers");
  return call;
}

void write_output(wire::Writer& writer, const NvrtcOutput& output) {
  writer.number(static_cast<uint64_t>(output.result)).text(output.log).text(output.cubin);
  writer.text(output.ptx).text(output.lto_ir).texts(output.lowered_names);
}

NvrtcOutput read_output(wire::Reader& reader) {
  return {static_cast<int>(reader.number()),
          reader.text(),
          reader.text(),
          reader.text(),
          reader.text(),
          reader.texts()};
}

}  // namespace kiln
