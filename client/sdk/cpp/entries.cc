// The Client's calls for caller-made entries, and for the reasons of misses.
#include "client/sdk/cpp/connection.h"
#include "common/base/text.h"
#include "common/config/host_name.h"
#include "common/ipc/entry_stream.h"

namespace kiln {
namespace {

v1::EntryRequest entry_request(const v1::EntryKey& key, v1::EntryRequest::Mode mode) {
  v1::EntryRequest request;
  *request.mutable_key() = key;
  request.set_mode(mode);
  return request;
}

class DaemonStream : public EntryStream {
 public:
  DaemonStream(v1::Kiln::Stub& stub, grpc::ClientContext& context, LeaseOptions lease = {})
      : context_(context), stream_(stub.ExchangeEntry(&context)), lease_(std::move(lease)) {}

  bool read(v1::EntryMessage& message) override {
    while (stream_->Read(&message)) {
      if (!message.has_waiting()) return true;
      if (lease_.on_wait) lease_.on_wait(message.waiting());
    }
    return false;
  }
  // A failed write is reported by the call's final status.
  void write(const v1::EntryMessage& message) override { stream_->Write(message); }

  // Lets all the callers that wait for this lease compile at once.
  void send_nothing_made() {
    v1::EntryMessage message;
    message.mutable_miss();
    write(message);
  }

  // Nothing else may be written until the returned thread has been destroyed.
  std::jthread report_progress() {
    return every(kProgressInterval, [this] {
      v1::EntryMessage message;
      message.mutable_progress();
      if (!lease_.is_at_work || lease_.is_at_work()) write(message);
    });
  }

  // Sends the request, runs `work` to exchange all further messages, and finishes the call.
  grpc::Status exchange(const v1::EntryRequest& request, const std::function<void()>& work) {
    v1::EntryMessage first;
    *first.mutable_request() = request;
    return run_stream(*stream_, context_, [&] {
      write(first);
      work();
      stream_->WritesDone();
    });
  }

 private:
  grpc::ClientContext& context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::EntryMessage, v1::EntryMessage>> stream_;
  const LeaseOptions lease_;
};

}  // namespace

std::optional<v1::CallerEntry> Client::find_entry(const v1::EntryKey& key,
                                                  const CallOptions& options) {
  std::optional<v1::CallerEntry> found;
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      DaemonStream stream(*link.stub, context);
                      v1::EntryMessage last;
                      return stream.exchange(entry_request(key, v1::EntryRequest::LOOK_UP),
                                             [&] { found = stream.receive(last, UINT64_MAX); });
                    });
  return found;
}

std::optional<v1::CallerEntry> Client::find_or_make_entry(
    const v1::EntryKey& key, const std::function<std::optional<v1::CallerEntry>()>& make,
    const CallOptions& options, const LeaseOptions& lease) {
  v1::EntryRequest request = entry_request(key, v1::EntryRequest::LEASE);
  request.set_holder(valid_utf8(
      lease.holder.empty() ? fmt::format("pid {} on {}", ::getpid(), host_name()) : lease.holder));
  std::optional<v1::CallerEntry> found;
  std::optional<v1::CallerEntry> made;
  bool leased = false;
  bool stored = false;
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      DaemonStream stream(*link.stub, context, lease);
                      const grpc::Status status = stream.exchange(request, [&] {
                        std::jthread progress = stream.report_progress();
                        v1::EntryMessage last;
                        found = stream.receive(last, UINT64_MAX);
                        leased = last.miss().leased();
                        if (leased) made = make();
                        progress = {};
                        if (made) stream.send(*made, made->outputs());
                        if (leased && !made) stream.send_nothing_made();
                      });
                      stored = made && status.ok();
                      // Once `make` has run, the call must not be retried, even if the daemon has
                      // died.
                      return leased ? grpc::Status::OK : status;
                    });
  if (!found && !leased) made = make();
  if (made && !stored) store_entry(key, *made, false, options);
  return found;
}

void Client::store_entry(const v1::EntryKey& key, const v1::CallerEntry& entry, bool recorded,
                         const CallOptions& options) {
  v1::EntryRequest request = entry_request(key, v1::EntryRequest::STORE);
  request.set_recorded(recorded);
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      DaemonStream stream(*link.stub, context);
                      return stream.exchange(request, [&] { stream.send(entry, entry.outputs()); });
                    });
}

v1::ExplainMissResponse Client::explain_miss(const v1::ExplainMissRequest& request,
                                             const CallOptions& options) {
  v1::ExplainMissResponse response;
  const auto ask = [&](const Connection::Link& link, grpc::ClientContext& context) {
    return link.stub->ExplainMiss(&context, request, &response);
  };
  // Caller-made entries all go to one replica, whereas any replica may have done a compile.
  const bool is_daemons = request.has_entry_id();
  connection_->call_replicas(is_daemons ? Connection::Route::kLookUp : Connection::Route::kOne,
                             options, ask,
                             [&](const auto&) { return !is_daemons || !response.name().empty(); });
  return response;
}

void Client::report_misses(const v1::ReportMissesRequest& request, const CallOptions& options) {
  if (connection_->lacks_per_user_daemon())
    throw ServiceError(StatusCode::kUnavailable, "the per-user daemon is not running");
  v1::ReportMissesResponse response;
  connection_->call(Connection::Route::kOne, options,
                    [&](const Connection::Link& link, grpc::ClientContext& context) {
                      return link.stub->ReportMisses(&context, request, &response);
                    });
}

}  // namespace kiln
