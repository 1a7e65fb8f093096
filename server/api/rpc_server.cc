#include "server/api/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <openssl/ssl.h>

#include "common/base/text.h"
#include "server/api/handlers.h"

namespace kiln {
namespace {

using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

// gRPC would start all the same, and drop every connection.
void check_tls_files(const TlsOptions& tls) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_server_method()),
                                                             &SSL_CTX_free);
  const auto require = [](int result, const std::string& file, const char* what) {
    if (result != 1) throw std::runtime_error(fmt::format("{} is not {}", file, what));
  };
  require(SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate.c_str()),
          tls.certificate, "a TLS certificate in PEM");
  require(SSL_CTX_use_PrivateKey_file(context.get(), tls.key.c_str(), SSL_FILETYPE_PEM) &&
              SSL_CTX_check_private_key(context.get()),
          tls.key, "the TLS certificate's key in PEM");
  require(tls.client_ca.empty() ||
              SSL_CTX_load_verify_locations(context.get(), tls.client_ca.c_str(), nullptr),
          tls.client_ca, "a TLS certificate in PEM");
}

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
  check_tls_files(tls);
  return grpc::SslServerCredentials(options);
}

void set_transport(grpc::ServerBuilder& builder, const Settings& settings) {
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(std::min<uint64_t>(settings.message_bytes, INT32_MAX)));
  // Clients ping during long compiles, to notice a daemon whose machine has gone.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  // And so does the daemon, to end the lease of a caller whose machine has gone.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace

struct RpcServer::State {
  ~State() { stop_listening(); }
  void stop_listening() const {
    for (const std::unique_ptr<Listener>& listener : listeners) listener->stop();
  }

  const Settings& settings;
  const Listeners& listeners;
  Calls& calls;
  std::unique_ptr<grpc::Service> handlers;
  std::vector<std::unique_ptr<Acceptor>> acceptors;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(const Settings& settings, const Listeners& listeners, Service& service,
                     Calls& calls)
    : state_(new State{settings, listeners, calls, make_handlers(settings, service, calls)}) {
  // Never undone, so that an exit does not wait for gRPC's own wind-down, which can take seconds.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  set_transport(builder, settings);
  builder.RegisterService(state_->handlers.get());
  for (const std::unique_ptr<Listener>& listener : listeners) {
    state_->acceptors.push_back(builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        credentials_for(listener->address(), settings.tls)));
  }
  state_->server = builder.BuildAndStart();
  if (!state_->server) throw std::runtime_error("gRPC did not start");
  state_->server->GetHealthCheckService()->SetServingStatus("kiln.v1.Kiln", true);
  for (size_t i = 0; i < listeners.size(); ++i) {
    Acceptor* acceptor = state_->acceptors[i].get();
    listeners[i]->start([acceptor](Fd connection) {
      Acceptor::NewConnectionParameters parameters;
      parameters.fd = connection.release();
      // Newer gRPC drops a connection whose listener it cannot query.
      parameters.listener_fd = parameters.fd;
      acceptor->HandleNewConnection(&parameters);
    });
    log::info("listening", {{"address", listeners[i]->address()}});
  }
}

RpcServer::~RpcServer() {
  state_->server->GetHealthCheckService()->Shutdown();
  // A TCP address stays open meanwhile, so that health checks hear that it is stopping.
  for (const std::unique_ptr<Listener>& listener : state_->listeners) {
    if (!socket_path_of(listener->address()).empty()) listener->stop();
  }
  if (!state_->calls.drain(state_->settings.drain_timeout))
    log::warn("cancelling the calls that are still running");
  state_->stop_listening();
  state_->server->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(500));
  state_->server->Wait();
}

}  // namespace kiln
