#include "common/ipc/entry_stream.h"

#include <climits>
#include <cmath>

#include "common/base/text.h"
#include "kiln/errors.h"

namespace kiln {
namespace {

constexpr size_t kMaxOutputs = 1024;
constexpr size_t kLongestLabel = 1024;
// The daemon holds two copies of a piece for each reader.
constexpr size_t kPieceBytes = 128 * kKiB;

void require_of_entry(bool holds, const char* problem) {
  if (!holds) throw ServiceError(StatusCode::kInvalidArgument, problem);
}

// A client that reads the entry may write each output to a file of this name.
bool is_plain_file_name(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         std::ranges::none_of(name, [](unsigned char c) { return c == '/' || c < ' '; });
}

}  // namespace

void EntryStream::send_output(const std::string& name, std::string_view bytes) {
  v1::EntryMessage message;
  message.mutable_piece()->set_output(name);
  // An empty output is sent too, so that the receiver refuses it and it is not silently lost.
  for (size_t at = 0; at == 0 || at < bytes.size(); at += kPieceBytes) {
    message.mutable_piece()->mutable_data()->assign(bytes.substr(at, kPieceBytes));
    write(message);
  }
}

void EntryStream::send_end(const v1::CallerEntry& description) {
  v1::EntryMessage message;
  v1::CallerEntry& entry = *message.mutable_entry();
  entry.set_name(description.name());
  entry.set_target(description.target());
  entry.set_seconds(description.seconds());
  entry.set_origin(description.origin());
  entry.set_id(description.id());
  write(message);
}

std::optional<v1::CallerEntry> EntryStream::receive(v1::EntryMessage& last, uint64_t max_bytes) {
  v1::CallerEntry received;
  for (uint64_t bytes = 0;;) {
    if (!read(last) || last.has_miss()) return std::nullopt;
    if (!last.has_piece()) break;
    const v1::EntryMessage::Piece& piece = last.piece();
    require_of_entry(is_plain_file_name(piece.output()),
                     "an output's name must be a plain file name");
    require_of_entry(!piece.data().empty(), "an output may not be empty");
    if ((bytes += piece.data().size()) > max_bytes) {
      throw ServiceError(StatusCode::kResourceExhausted,
                         fmt::format("the entry has over {} B; raise the daemon's --max-entry-size",
                                     grouped(max_bytes)));
    }
    (*received.mutable_outputs())[piece.output()] += piece.data();
    require_of_entry(received.outputs().size() <= kMaxOutputs,
                     "an entry has at most 1,024 outputs");
  }
  require_of_entry(
      last.has_entry() && last.entry().outputs().empty() && !received.outputs().empty(),
      "an entry must come as pieces, and then its description");
  received.MergeFrom(last.entry());
  require_of_entry(std::max(received.name().size(), received.target().size()) <= kLongestLabel,
                   "an entry's name and target have at most 1,024 bytes each");
  require_of_entry(std::isfinite(received.seconds()) && received.seconds() >= 0,
                   "an entry's seconds must be a number from 0 on");
  return received;
}

}  // namespace kiln
