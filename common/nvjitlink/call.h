// The inputs and outputs of one nvJitLink link as plain data, and their serialisation. The daemon's
// worker runs these calls, and the drop-in forwards them to the relay.
#pragma once

#include <array>
#include <optional>

#include "common/ipc/wire.h"

namespace kiln {

struct LinkCall {
  struct Input {
    // An nvJitLinkInputType.
    int kind = 0;
    std::optional<std::string> name;
    std::string data;
  };

  std::vector<std::string> options;
  std::vector<Input> inputs;
  // False to stop before nvJitLinkComplete.
  bool complete = true;
  // True to stop at the first input that nvJitLink rejects. The logs then report only that input,
  // and not also the errors that its absence would cause.
  bool stop_at_failure = false;
};

// The outputs that the nvJitLinkGet…Size and nvJitLinkGet… functions return, in the order of
// v1::RawLink's `parts`.
enum LinkPart { kLinkedCubin, kLinkedPtx, kLinkedLtoIr, kErrorLog, kInfoLog, kLinkPartCount };

struct LinkOutput {
  struct Part {
    // `size_result` and `result` are -1 if the output was not requested, because the link was not
    // complete or this release of nvJitLink lacks the function.
    int size_result = -1;
    uint64_t size = 0;
    int result = -1;
    std::string data;

    bool operator==(const Part&) const = default;
  };

  // The result codes of creating the link, of adding each input, and of completing the link.
  std::vector<int> results;
  std::array<Part, kLinkPartCount> parts;
  // nvJitLink prints some errors only to the standard streams, and not to its logs.
  std::string standard_output;
  std::string standard_error;
};

void write_link_call(wire::Writer& writer, const LinkCall& call);
LinkCall read_link_call(wire::Reader& reader);
void write_link_output(wire::Writer& writer, const LinkOutput& output);
LinkOutput read_link_output(wire::Reader& reader);

}  // namespace kiln
