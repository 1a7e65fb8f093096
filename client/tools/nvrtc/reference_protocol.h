// What reference.cc reads from the socket on its standard input. It answers there
// with an NvrtcOutput.
#pragma once

#include "common/nvrtc/call.h"

namespace kiln::cli {

struct ReferenceJob {
  std::string library;
  std::string builtins;
  // In step: each made-up folder, and the folder behind it.
  std::vector<std::string> seen_folders;
  std::vector<std::string> real_folders;
  uint64_t seconds_ahead = 0;
  NvrtcCall call;

  void write(wire::Writer& writer) const {
    writer.text(library).text(builtins).texts(seen_folders).texts(real_folders);
    write_call(writer.number(seconds_ahead), call);
  }
  static ReferenceJob read(wire::Reader& reader) {
    return {reader.text(),  reader.text(),   reader.texts(),
            reader.texts(), reader.number(), read_call(reader)};
  }
};

}  // namespace kiln::cli
