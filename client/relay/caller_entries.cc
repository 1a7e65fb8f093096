#include "client/relay/caller_entries.h"

#include "client/recording/recording.h"
#include "client/relay/process_watch.h"
#include "common/base/digest.h"
#include "common/base/text.h"

namespace kiln::cli {

CallerEntries::Maybe CallerEntries::find(const std::string& key, const std::stop_token& stop) {
  Maybe found;
  ask_daemon(key, stop, [&](Client& daemon, const v1::EntryKey& named, const CallOptions& options) {
    found = daemon.find_entry(named, options);
  });
  if (found) record(key, *found);
  return found;
}

CallerEntries::Maybe CallerEntries::find_or_make(const std::string& key,
                                                 const std::function<Maybe()>& make,
                                                 const std::stop_token& stop) {
  ProcessWatch watch(process_);
  std::atomic<bool> is_making = false;
  const LeaseOptions lease{
      .holder = watch.description(),
      // A process that waits for another's lease is idle by right.
      .is_at_work = [&] { return is_making ? watch.is_making_progress() : !watch.is_stopped(); },
      .on_wait =
          [&](const v1::EntryMessage::Waiting& waiting) {
            session_.say_once(fmt::format("kiln: {} waits for {}, which is compiling the same code",
                                          names_.label, printable(waiting.holder())));
          }};
  const auto make_and_record = [&] {
    is_making = true;
    Maybe made = make();
    if (made) record(key, *made);
    return made;
  };
  Maybe found;
  ask_daemon(key, stop, [&](Client& daemon, const v1::EntryKey& named, const CallOptions& options) {
    found = daemon.find_or_make_entry(named, make_and_record, options, lease);
  });
  if (found) record(key, *found);
  return found;
}

void CallerEntries::store(const std::string& key, const v1::CallerEntry& entry,
                          const std::stop_token& stop) {
  record(key, entry);
  ask_daemon(key, stop, [&](Client& daemon, const v1::EntryKey& named, const CallOptions& options) {
    daemon.store_entry(named, entry, false, options);
  });
}

void CallerEntries::fall_back(std::string_view reason) {
  ++tally_.fall_backs;
  say_why_not_served(reason);
}

void CallerEntries::say_why_not_served(std::string_view reason) {
  session_.say_once(fmt::format("kiln: {} compiles by itself: {}", names_.label,
                                printable(replace_all(reason, "\n", " "))));
}

v1::EntryKey CallerEntries::entry_key(const std::string& key) const {
  v1::EntryKey named;
  named.set_tool(std::string(names_.tool));
  // The drop-in has no hash function.
  named.set_key(key.size() == kDigestBytes ? key : sha256(key));
  return named;
}

void CallerEntries::ask_daemon(const std::string& key, const std::stop_token& stop,
                               const Call& call) {
  CallOptions options = session_.common().call;
  options.stop = stop;
  try {
    session_.call([&](Client& daemon) { call(daemon, entry_key(key), options); });
  } catch (const ServiceError& problem) {
    if (problem.code() == StatusCode::kUnimplemented)
      throw std::runtime_error("the daemon is of release 1.0, which keeps no such entries");
    if (problem.code() != StatusCode::kPermissionDenied) throw;
    session_.say_once(
        "kiln: what this program compiles itself is not stored: it lacks the writer role");
  }
}

void CallerEntries::record(const std::string& key, const v1::CallerEntry& entry) {
  session_.record([&] { record_entry(session_.flags().record, entry_key(key), entry); });
}

}  // namespace kiln::cli
