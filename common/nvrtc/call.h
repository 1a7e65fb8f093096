// The inputs and outputs of one NVRTC compile as plain data, and their serialisation. The daemon's
// worker runs these calls, and the drop-in forwards them to the relay.
#pragma once

#include <string>
#include <vector>

#include "common/ipc/wire.h"

namespace kiln {

struct NvrtcCall {
  std::string name;
  std::string source;
  std::vector<std::string> header_names;
  std::vector<std::string> header_texts;
  std::vector<std::string> options;
  std::vector<std::string> name_expressions;
  std::string working_directory;
};

// The nvrtcResult values that Kiln acts on.
constexpr int kNvrtcSuccess = 0;
constexpr int kNvrtcInvalidOption = 5;
constexpr int kNvrtcCompilationError = 6;

// Texts have the length that NVRTC reports, the closing NUL included.
struct NvrtcOutput {
  int result = kNvrtcSuccess;
  std::string log;
  std::string cubin;
  std::string ptx;
  std::string lto_ir;
  // One for each name expression, after a success.
  std::vector<std::string> lowered_names;
};

void write_call(wire::Writer& writer, const NvrtcCall& call);
NvrtcCall read_call(wire::Reader& reader);
void write_output(wire::Writer& writer, const NvrtcOutput& output);
NvrtcOutput read_output(wire::Reader& reader);

}  // namespace kiln
