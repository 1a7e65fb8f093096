// The protocol between Kiln's code in a program's processes and the relay of `kiln run`. Each call
// has a connection of its own, on which every message gets one reply. A message is a list of tagged
// fields. The first message of a call has a `type` and a `tool`, and may have a `name`. The types
// are:
//
// get    Has `key`, and `field_kind`, `field_name` and `field` for each of the key's fields.
//        Optionally `auxiliary`, `lease`, `recipe`, and `probe` if a miss is not to be counted.
//        With `counts_once`, only the run's first hit on the key is counted.
//        The reply has `output_name` and `output` for each output of a hit, and is otherwise empty.
//        A `put` or an `event` may follow. A caller that closes after a miss was interrupted.
// put    Has the outputs, and as a call's first message the fields of a `get`. It may have the
//        `microseconds` that a hit saves, if those differ from the time since the miss. With
//        `compares`, the reply under --verify has the stored outputs, and the caller answers with
//        an `event` that has `differing`, or a `detail` if it cannot tell. With `note`, no compile
//        has run, so the call is not counted, and under --verify nothing is stored.
// event  Ends a call that has nothing to store. It has a `reason`, which is a Miss.Reason in lower
//        case, and a `detail` for the user. The call lasts until the connection is closed.
// path   Has no tool. It asks ProgramPaths about a `path`, for a process with this `directory` and
//        this `temporary` folder. The reply has `relative` and `generated`.
// digest Has no tool, but a file's `path` and `stamp`. The reply has the `digest`, unless the relay
//        sees another file there. The relay remembers digests from one run to the next.
// cores  Has no tool. With a `use` that client/relay/cores.h names, the reply comes when that work
//        may start, and the work lasts until the connection is closed. With no `use`, the reply
//        has the number of `workers` that may compile at once.
// call   Goes to the tool's Interceptor, which defines the other fields and the replies.
//
// The Python hook's relay.py writes the same encoding.
#pragma once

#include "common/ipc/wire.h"

namespace kiln::protocol {

// The variables that `kiln run` sets. The first holds the path of the relay's socket.
constexpr const char* kRelayVariable = "KILN_RELAY";
// The tools that are served, as a comma-separated list.
constexpr const char* kHooksVariable = "KILN_HOOKS";
// Words of the form PACKAGE=TOOL. Importing that Python package loads the tool's hook.
constexpr const char* kPackagesVariable = "KILN_PACKAGES";
// --base-dir as an absolute path, or nothing.
constexpr const char* kBaseDirVariable = "KILN_BASE_DIR";
// Not empty under --record, which saves the `recipe` of each call.
constexpr const char* kRecordVariable = "KILN_RECORD";
// Not empty under --explain.
constexpr const char* kExplainVariable = "KILN_EXPLAIN";
// Under --explain, the CUPTI libraries to try if the program has loaded none.
constexpr const char* kCuptiVariable = "KILN_CUPTI";
// Under --as, the name that the named GPU's driver would report. It is otherwise empty.
constexpr const char* kEmulatedNameVariable = "KILN_AS";
// Under --as, the CUdevice_attribute values that the program sees, as in "75=12 76=0".
constexpr const char* kEmulatedAttributesVariable = "KILN_AS_ATTRIBUTES";
// Under --as, the real GPU's compute capability, such as "90". It is empty if the named GPU can
// load code that is built for the real GPU.
constexpr const char* kRealArchitectureVariable = "KILN_AS_REAL_SM";
// The `tool` of the calls that --as answers. client/run/emulate/emulator.h lists them.
constexpr const char* kEmulatorTool = "as";

class Message {
 public:
  using Field = std::pair<std::string, std::string>;

  // `parse`, `receive` and `ask` throw wire::Broken for a malformed message. If the peer has closed
  // the connection, `receive` returns nullopt, whereas `ask` throws.
  static Message parse(wire::Reader encoded);
  static std::optional<Message> receive(int socket);
  // Sends this message and returns the reply.
  Message ask(int socket) const;
  void send(int socket) const;

  Message& add(std::string tag, std::string value);
  Message& add(std::string tag, int64_t value) {
    return add(std::move(tag), std::to_string(value));
  }
  Message& add_each(const std::string& tag, const std::vector<std::string>& values);

  const std::vector<Field>& fields() const { return fields_; }
  bool has(std::string_view tag) const;
  // These return the first value with this tag, or "" and 0 if the message has no such field.
  const std::string& text(std::string_view tag) const;
  int64_t number(std::string_view tag) const;
  std::vector<std::string> texts(std::string_view tag) const;

  bool operator==(const Message&) const = default;

 private:
  std::vector<Field> fields_;
};

}  // namespace kiln::protocol
