// The channel to a daemon, made again when it breaks. Thread-safe.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/cpp/endpoint.h"
#include "client/cpp/likely_files.h"
#include "kiln/v1/kiln.grpc.pb.h"

namespace kiln {

class Client::Connection {
 public:
  struct Link {
    std::shared_ptr<grpc::Channel> channel;
    std::unique_ptr<v1::Kiln::Stub> stub;
  };
  using Attempt = std::function<grpc::Status(const Link&, grpc::ClientContext&)>;

  explicit Connection(ClientOptions options) : endpoint_(std::move(options)) {}

  // Repeats the attempt, a few times, while the daemon is unavailable. Throws a ServiceError.
  void call(const CallOptions& options, const Attempt& attempt);

  LikelyFiles& likely_files() { return likely_files_; }
  bool is_per_user() const { return endpoint_.per_user; }

 private:
  // A new one if the current one is `broken`.
  std::shared_ptr<const Link> link(const std::shared_ptr<const Link>& broken);

  const Endpoint endpoint_;
  LikelyFiles likely_files_;
  Mutex mutex_;
  std::shared_ptr<const Link> link_ KILN_GUARDED_BY(mutex_);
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
