// One use of nvJitLink as plain data, and its form on the wire. The worker runs these, and the
// drop-in relays them.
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
  // So that the logs speak of a rejected input alone, and not of its absence too.
  bool stop_at_failure = false;
};

// What nvJitLinkGet…Size and nvJitLinkGet… give, in the order of the proto's RawLink.
enum LinkPart { kLinkedCubin, kLinkedPtx, kLinkedLtoIr, kErrorLog, kInfoLog, kLinkPartCount };

struct LinkOutput {
  struct Part {
    // -1 where it was not asked for: before the link is complete, or of a release that lacks it.
    int size_result = -1;
    uint64_t size = 0;
    int result = -1;
    std::string data;

    bool operator==(const Part&) const = default;
  };

  // Of creating the link, of each input, and of completing it.
  std::vector<int> results;
  std::array<Part, kLinkPartCount> parts;
  // Some errors go to these alone.
  std::string standard_output;
  std::string standard_error;
};

void write_link_call(wire::Writer& writer, const LinkCall& call);
LinkCall read_link_call(wire::Reader& reader);
void write_link_output(wire::Writer& writer, const LinkOutput& output);
LinkOutput read_link_output(wire::Reader& reader);

}  // namespace kiln
