#include "server/api/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "server/api/handlers.h"

namespace kiln {
namespace {

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::string& address,
                                                         const TlsOptions& tls) {
  if (tls.certificate.empty() || !socket_path_of(address).empty())
    return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({read_file(tls.key), read_file(tls.certificate)});
  if (!tls.client_ca.empty()) {
    options.pem_root_certs = read_file(tls.client_ca);
    options.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

void set_transport(grpc::ServerBuilder& builder, const Settings& settings) {
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<uint64_t>(settings.message_bytes, INT32_MAX)));
  // Otherwise a second daemon would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Clients ping during long compiles, to notice a daemon whose machine has gone.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace

struct RpcServer::State {
  const Settings& settings;
  Calls& calls;
  std::unique_ptr<grpc::Service> handlers;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(const Settings& settings, Service& service, Calls& calls)
    : state_(new State{settings, calls, make_handlers(settings, service, calls)}) {
  // Never undone, so that an exit does not wait for gRPC's own wind-down, which can take seconds.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  set_transport(builder, settings);
  builder.RegisterService(state_->handlers.get());
  std::vector<int> ports(settings.listen.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    builder.AddListeningPort(settings.listen[i], credentials_for(settings.listen[i], settings.tls),
                             &ports[i]);
  }
  // A socket must have its mode from the moment that it exists.
  const mode_t mask = ::umask(~settings.socket_mode & 0777U);
  state_->server = builder.BuildAndStart();
  ::umask(mask);
  if (!state_->server) {
    throw std::runtime_error(
        fmt::format("cannot listen on {}: the address is in use or not this machine's{}",
                    join(settings.listen, ", "),
                    settings.tls.key.empty() ? "" : ", or the TLS files are not valid"));
  }
  state_->server->GetHealthCheckService()->SetServingStatus("kiln.v1.Kiln", true);
  for (size_t i = 0; i < ports.size(); ++i) {
    std::string address = settings.listen[i];
    if (socket_path_of(address).empty())
      address = fmt::format("{}:{}", address.substr(0, address.rfind(':')), ports[i]);
    log::info("listening", {{"address", address}});
  }
}

RpcServer::~RpcServer() {
  state_->server->GetHealthCheckService()->Shutdown();
  // With the socket gone, a client starts the next daemon rather than try this one again.
  for (const std::string& address : state_->settings.listen)
    ::unlink(socket_path_of(address).c_str());
  if (!state_->calls.drain(state_->settings.drain_timeout))
    log::warn("cancelling the calls that are still running");
  state_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
  state_->server->Wait();
}

}  // namespace kiln
