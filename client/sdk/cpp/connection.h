// The gRPC channels to a daemon or a fleet, which are reopened when they break. Thread-safe.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/sdk/cpp/endpoint.h"
#include "client/sdk/cpp/likely_files.h"
#include "common/base/clock.h"
#include "kiln/v1/kiln.grpc.pb.h"

namespace kiln {

class Client::Connection {
 public:
  // Selects the channel for a call. In a fleet, each route has its own channel. If two kinds of
  // call alternated on one round-robin channel, each kind might reach only half of the replicas.
  enum class Route {
    // Calls on these two routes go to each replica in turn.
    kWork,
    kLookUp,
    // Calls on this route go to one replica for as long as it answers.
    kOne,
  };
  struct Link {
    std::string address;
    std::shared_ptr<grpc::Channel> channel;
    std::unique_ptr<v1::Kiln::Stub> stub;
    Clock::time_point made = Clock::now();
  };
  using Attempt = std::function<grpc::Status(const Link&, grpc::ClientContext&)>;

  explicit Connection(ClientOptions options) : endpoint_(std::move(options)) {}

  // Runs `attempt`, and retries it a few times while the daemon is unavailable. Returns the address
  // of the replica that answered, or nullopt if the server is not a fleet. Throws a ServiceError if
  // the call fails.
  std::optional<std::string> call(Route route, const CallOptions& options, const Attempt& attempt);
  // Calls one replica after another, until all have been asked or `is_enough` returns true. That
  // function is given the address of the replica that has just answered.
  void call_replicas(Route route, const CallOptions& options, const Attempt& attempt,
                     const std::function<bool(const std::string&)>& is_enough);

  LikelyFiles& likely_files() { return likely_files_; }
  bool is_per_user() const { return endpoint_.per_user.has_value(); }
  bool is_fleet() const { return endpoint_.is_fleet(); }
  // Returns whether a call would first have to start the per-user daemon, or wait for it to start.
  bool lacks_per_user_daemon() const;

 private:
  // Returns the route's link, and opens a new link if the current link is `broken`.
  std::shared_ptr<const Link> link(Route route, const std::shared_ptr<const Link>& broken);

  const Endpoint endpoint_;
  LikelyFiles likely_files_;
  Mutex mutex_;
  std::map<Route, std::shared_ptr<const Link>> links_ KILN_GUARDED_BY(mutex_);
};

// Runs `work` and finishes the stream. If `work` throws, cancels the call and rethrows.
template <class Stream, class Work>
grpc::Status run_stream(Stream& stream, grpc::ClientContext& context, const Work& work) {
  try {
    work();
  } catch (...) {
    context.TryCancel();
    stream.Finish();
    throw;
  }
  return stream.Finish();
}

}  // namespace kiln
