#include "server/api/credentials.h"

#include "server/api/unix_peers.h"

namespace kiln {
namespace {

std::string property_of(const grpc::AuthContext& tls, const char* name) {
  const std::vector<grpc::string_ref> values = tls.FindPropertyValues(name);
  return values.empty() ? "" : std::string(values.back().data(), values.back().size());
}

}  // namespace

std::string header_of(const grpc::CallbackServerContext& context, const char* name) {
  const auto header = context.client_metadata().find(name);
  if (header == context.client_metadata().end()) return "";
  return {header->second.data(), header->second.size()};
}

Credentials credentials_of(const grpc::CallbackServerContext& context) {
  Credentials credentials{.authorization = header_of(context, "authorization")};
  const std::string peer = context.peer();
  if (peer.starts_with("unix:")) {
    credentials.over_unix_socket = true;
    credentials.uid = uid_of_peer(peer);
  } else if (const auto tls = context.auth_context()) {
    credentials.subject = property_of(*tls, "x509_common_name");
    if (credentials.subject.empty())
      credentials.nameless_certificate = property_of(*tls, "x509_pem_cert");
  }
  return credentials;
}

}  // namespace kiln
