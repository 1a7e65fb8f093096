// Sends and receives caller-made entries, in either direction. An entry is split into pieces, so
// that no message is large.
#pragma once

#include <chrono>
#include <optional>

#include "common/base/units.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

// A caller that waits for a lease or holds one sends Progress this often, while it is at work.
constexpr std::chrono::seconds kProgressInterval{1};
// A caller that sends no Progress for this long loses its lease, or its place among the waiting
// callers.
constexpr std::chrono::duration<double> kLeaseTimeout{5};

// The name of an output that marks its entry as an index, which only points to other entries.
// Statistics leave such an entry out.
constexpr const char* kManifestOutput = "manifest";

class EntryStream {
 public:
  virtual ~EntryStream() = default;

  // Reads the next message. Returns false once the peer has finished or disconnected.
  virtual bool read(v1::EntryMessage& message) = 0;
  virtual void write(const v1::EntryMessage& message) = 0;

  // Sends an entry. `outputs` is a range of (name, bytes) pairs. Any outputs within `description`
  // are not sent.
  template <class Outputs>
  void send(const v1::CallerEntry& description, const Outputs& outputs) {
    for (const auto& [name, bytes] : outputs) send_output(name, bytes);
    send_end(description);
  }

  // Receives an entry. Returns nullopt if the stream ends first, or if the peer sends a miss, which
  // is then left in `last`. Throws a ServiceError if the entry is malformed or is larger than
  // `max_bytes`.
  std::optional<v1::CallerEntry> receive(v1::EntryMessage& last, uint64_t max_bytes);

 private:
  void send_output(const std::string& name, std::string_view bytes);
  void send_end(const v1::CallerEntry& description);
};

}  // namespace kiln
