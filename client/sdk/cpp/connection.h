// The channels to a daemon or a fleet, made again when they break. Thread-safe.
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
  // In a fleet each has a channel of its own, or two calls that alternate would each keep to half
  // of the replicas.
  enum class Route {
    // To each replica in turn.
    kWork,
    kLookUp,
    // To one replica for as long as it answers.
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

  // Repeats the attempt, a few times, while the daemon is unavailable. Throws a ServiceError.
  // Returns the address of the replica that answered, or nothing if this is no fleet.
  std::optional<std::string> call(Route route, const CallOptions& options, const Attempt& attempt);

  LikelyFiles& likely_files() { return likely_files_; }
  bool is_per_user() const { return endpoint_.per_user.has_value(); }
  bool is_fleet() const { return endpoint_.is_fleet(); }

 private:
  // A new one if the current one is `broken`.
  std::shared_ptr<const Link> link(Route route, const std::shared_ptr<const Link>& broken);

  const Endpoint endpoint_;
  LikelyFiles likely_files_;
  Mutex mutex_;
  std::map<Route, std::shared_ptr<const Link>> links_ KILN_GUARDED_BY(mutex_);
};

// Ends the call in good order if `work` throws.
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
