#include "client/relay/entries.h"

#include "client/recording/recording.h"
#include "client/relay/process_watch.h"
#include "common/base/digest.h"
#include "common/base/path_text.h"

namespace kiln::cli {
namespace {

// Enough to tell two values apart.
constexpr size_t kFieldDigestBytes = 8;

v1::EntryKey entry_key(const Call& call, const Key& key) {
  v1::EntryKey named;
  named.set_tool(call.tool().name);
  // The drop-in has no hash function, so its keys are hashed here.
  named.set_key(key.digest.size() == kDigestBytes ? key.digest : sha256(key.digest));
  return named;
}

// Returns false unless `problem` is the daemon's refusal to store the entry. After such a refusal
// the caller still has its result, so the call does not fall back.
bool note_refused_entry(Call& call, const ServiceError& problem) {
  if (problem.code() == StatusCode::kPermissionDenied) {
    call.set_reason(v1::Miss::NOT_STORED, "storing needs the writer role");
    call.session().say_once(
        "kiln: what this program compiles itself is not stored, since it lacks the writer role; "
        "give it a token that is marked `writer`, or a certificate of a --writer-subject");
  } else if (problem.code() == StatusCode::kResourceExhausted) {
    call.set_reason(v1::Miss::NOT_STORED, problem.what());
    call.session().say_once("kiln: a result is not stored, since " + printable(problem.what()));
  } else {
    return false;
  }
  return true;
}

}  // namespace

void record(Call& call, const Key& key, const v1::CallerEntry& entry) {
  call.session().record([&] {
    record_entry(call.session().flags().record, question_about(call, key), entry, key.recipe);
  });
}

MaybeEntry get(Call& call, const Key& key) {
  MaybeEntry found = call.session().call_daemon(
      [&](Client& daemon) { return daemon.find_entry(entry_key(call, key), call.options()); });
  if (found) record(call, key, *found);
  return found;
}

void put(Call& call, const Key& key, const v1::CallerEntry& entry) {
  record(call, key, entry);
  try {
    call.session().call_daemon([&](Client& daemon) {
      daemon.store_entry(entry_key(call, key), entry, false, call.options());
    });
  } catch (const ServiceError& problem) {
    if (!note_refused_entry(call, problem)) throw;
  }
}

MaybeEntry get_or_make(Call& call, const Key& key, const std::function<MaybeEntry()>& make) {
  ProcessWatch watch(call.process());
  std::atomic<bool> is_making = false;
  const LeaseOptions lease{
      .holder = watch.description(),
      .is_at_work =
          [&] {
            // A process that waits for another caller's lease, or for a core, has not stalled.
            const bool may_idle = !is_making || call.session().cores().is_waiting(call.process());
            return may_idle ? !watch.is_stopped() : watch.is_making_progress();
          },
      .on_wait =
          [&](const v1::EntryMessage::Waiting& waiting) {
            call.begin_waiting(waiting.holder());
            if (!waiting.stalled()) return;
            call.session().say_once(fmt::format("kiln: {} waits for {}, which has stalled",
                                                call.tool().label, printable(waiting.holder())));
          }};
  bool has_made = false;
  const auto make_and_record = [&] {
    is_making = true;
    call.begin_compiling();
    MaybeEntry made = make();
    has_made = made.has_value();
    if (made) record(call, key, *made);
    return made;
  };
  MaybeEntry found;
  try {
    found = call.session().call_daemon([&](Client& daemon) {
      return daemon.find_or_make_entry(entry_key(call, key), make_and_record, call.options(),
                                       lease);
    });
  } catch (const ServiceError& problem) {
    if (!has_made || !note_refused_entry(call, problem)) throw;
  }
  if (found) record(call, key, *found);
  return found;
}

v1::ExplainMissRequest question_about(const Call& call, const Key& key) {
  v1::ExplainMissRequest question;
  *question.mutable_key() = entry_key(call, key);
  question.set_name(call.name());
  for (const Key::Field& field : key.fields) {
    v1::KeyField& sent = *question.add_fields();
    sent.set_kind(field.kind);
    sent.set_name(valid_utf8(field.name));
    // With the names in it, a digest cannot be looked up in a table of common values. A file's
    // folder is left out, so that the daemon can tell a file that has only moved.
    const std::string digest =
        Hasher().add(call.name(), base_name(field.name)).add("=", field.value).finish();
    sent.set_digest(digest.substr(0, kFieldDigestBytes));
  }
  return question;
}

Comparison compare_outputs(const v1::CallerEntry& stored, const v1::CallerEntry& fresh) {
  std::set<std::string> differing;
  for (const auto& [one, other] : {std::pair(&stored, &fresh), std::pair(&fresh, &stored)}) {
    for (const auto& output : one->outputs()) {
      const auto found = other->outputs().find(output.first);
      if (found == other->outputs().end() || found->second != output.second)
        differing.insert(output.first);
    }
  }
  return {.differing = {differing.begin(), differing.end()}, .entry_id = stored.id()};
}

}  // namespace kiln::cli
