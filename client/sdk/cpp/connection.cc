#include "client/sdk/cpp/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <set>
#include <thread>

#include "common/base/text.h"
#include "common/ipc/wire.h"
#include "common/nvrtc/install_label.h"

namespace kiln {
namespace {

// gRPC resolves a DNS name again only when a connection fails, so it would never find a new
// replica. The channel is therefore reopened at this interval.
constexpr Seconds kResolveInterval{10};
constexpr std::chrono::milliseconds kConnectTimeout{200};

// gRPC takes an address as a URI.
std::string as_grpc_target(const std::string& address) {
  std::string_view path = address;
  return consume(path, "unix:") ? "unix:" + as_uri_path(path) : address;
}

std::shared_ptr<grpc::Channel> open_channel(const Endpoint& endpoint, const std::string& address,
                                            bool balanced) {
  grpc::ChannelArguments arguments;
  if (balanced) arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetMaxReceiveMessageSize(INT32_MAX);
  // A new channel must not inherit the back-off of one that failed.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A proxy variable must not carry a call elsewhere, least of all one in plaintext to loopback.
  // Newer releases of gRPC have a second kind of proxy, for addresses in a list.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetString("grpc.address_http_proxy_enabled_addresses", "");
  if (const std::string authority = endpoint.authority(); !authority.empty())
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, authority);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // These bound the wait for a daemon that is stopped, or whose machine has gone. The first is
  // also the time that a connection may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 4000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(
      as_grpc_target(address),
      endpoint.tls ? grpc::SslCredentials({endpoint.ca, endpoint.key, endpoint.certificate})
                   : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace

std::shared_ptr<const Client::Connection::Link> Client::Connection::link(
    Route route, const std::shared_ptr<const Link>& broken) {
  if (!is_fleet()) route = Route::kOne;
  const bool balanced = route != Route::kOne;
  const MutexLock lock(mutex_);
  std::shared_ptr<const Link>& current = links_[route];
  if (current == broken || (balanced && endpoint_.address.starts_with("dns:") &&
                            Clock::now() - current->made > kResolveInterval)) {
    const std::string address = endpoint_.address_to_connect();
    const std::shared_ptr<grpc::Channel> channel = open_channel(endpoint_, address, balanced);
    // The first replica to connect would get every call until the others have.
    if (balanced && channel->WaitForConnected(std::chrono::system_clock::now() + kConnectTimeout))
      std::this_thread::sleep_for(kConnectTimeout / 10);
    current = std::make_shared<const Link>(Link{address, channel, v1::Kiln::NewStub(channel)});
  }
  return current;
}

bool Client::Connection::lacks_per_user_daemon() const {
  return endpoint_.per_user && !wire::connect_to(endpoint_.per_user->socket());
}

std::optional<std::string> Client::Connection::call(Route route, const CallOptions& options,
                                                    const Attempt& attempt) {
  using std::chrono::system_clock;
  const system_clock::time_point deadline =
      options.timeout ? system_clock::now() +
                            std::chrono::duration_cast<system_clock::duration>(*options.timeout)
                      : system_clock::time_point::max();
  std::shared_ptr<const Link> used;
  for (int attempts_left = endpoint_.may_start || is_fleet() ? 4 : 2;;) {
    used = link(route, used);
    grpc::ClientContext context;
    if (options.timeout) context.set_deadline(deadline);
    if (!endpoint_.token.empty()) context.AddMetadata("authorization", "Bearer " + endpoint_.token);
    if (!endpoint_.nvrtc.empty()) context.AddMetadata(kInstallLabelHeader, endpoint_.nvrtc);
    const std::stop_callback cancel(options.stop, [&] { context.TryCancel(); });
    const grpc::Status status = attempt(*used, context);
    if (status.ok()) return is_fleet() ? std::optional(context.peer()) : std::nullopt;
    if (status.error_code() != grpc::UNAVAILABLE) {
      throw ServiceError(static_cast<StatusCode>(status.error_code()), status.error_message());
    }
    if (--attempts_left == 0) {
      throw ServiceError(
          StatusCode::kUnavailable,
          fmt::format("no daemon answers at {}: {}", used->address, status.error_message()));
    }
    // A daemon that was killed may accept connections for a moment longer.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

// gRPC does not list its replicas, but its round robin reaches each replica in turn. Other threads
// use the same channel, so a replica may answer twice before every replica has answered once.
void Client::Connection::call_replicas(Route route, const CallOptions& options,
                                       const Attempt& attempt,
                                       const std::function<bool(const std::string&)>& is_enough) {
  std::set<std::string> asked;
  for (size_t repeats = 0; repeats <= std::max<size_t>(8, 2 * asked.size());) {
    const std::optional<std::string> replica = call(route, options, attempt);
    if (!replica || is_enough(*replica)) return;
    repeats = asked.insert(*replica).second ? 0 : repeats + 1;
  }
}

}  // namespace kiln
