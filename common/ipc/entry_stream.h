// How a caller-made entry travels, in either direction: in pieces, so that no message is large.
#pragma once

#include <chrono>
#include <optional>

#include "common/base/units.h"
#include "kiln/v1/messages.pb.h"

namespace kiln {

// A caller that waits for a lease or holds one sends Progress this often, while it is at work.
constexpr std::chrono::seconds kProgressInterval{1};
// After so long with none, it loses its place or its lease.
constexpr std::chrono::duration<double> kLeaseTimeout{5};

// An entry that has this output only leads to others, so statistics leave it out.
constexpr const char* kManifestOutput = "manifest";

class EntryStream {
 public:
  virtual ~EntryStream() = default;

  // False once the peer has finished or gone.
  virtual bool read(v1::EntryMessage& message) = 0;
  virtual void write(const v1::EntryMessage& message) = 0;

  // `outputs` has pairs of a name and its bytes. Those of `description` are not sent.
  template <class Outputs>
  void send(const v1::CallerEntry& description, const Outputs& outputs) {
    for (const auto& [name, bytes] : outputs) send_output(name, bytes);
    send_end(description);
  }

  // Returns nothing if the stream ends first, or brings a miss, which is then left in `last`.
  // Throws a ServiceError for an entry that is malformed or has more than `max_bytes`.
  std::optional<v1::CallerEntry> receive(v1::EntryMessage& last, uint64_t max_bytes);

 private:
  void send_output(const std::string& name, std::string_view bytes);
  void send_end(const v1::CallerEntry& description);
};

}  // namespace kiln
