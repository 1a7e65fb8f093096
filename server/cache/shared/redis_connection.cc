#include "server/cache/shared/redis_connection.h"

#include <fcntl.h>
#include <hiredis/hiredis.h>
#ifdef KILN_REDIS_TLS
#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#endif

#include "common/base/files.h"
#include "common/base/text.h"
#include "server/cache/shared/url.h"

namespace kiln {

RedisAddress::RedisAddress(const SharedOptions& options)
    : ca_file(options.ca_file), timeout(options.timeout) {
  // It is read at each connection, and a daemon that detaches leaves its working directory.
  if (!ca_file.empty()) ca_file = fs::absolute(ca_file);
  std::string_view rest = options.url;
  tls = consume(rest, "rediss://");
  consume(rest, "redis://");
  // Not by libcurl, since a password may hold characters that a URL would have to escape.
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::string_view credentials = rest.substr(0, at);
    const size_t colon = credentials.find(':');
    if (colon != std::string_view::npos) user = percent_decoded(credentials.substr(0, colon));
    password = percent_decoded(credentials.substr(colon + 1));
    rest.remove_prefix(at + 1);
  }
  if (!options.password_file.empty()) password = trim(read_file(options.password_file));
  const Url url = parse_url("redis://" + std::string(rest)).value_or(Url());
  host = url.host;
  port = url.port.value_or(port);
  database = url.path;
  if (host.empty() || port == 0 || (!database.empty() && !parse_unsigned(database))) {
    throw std::runtime_error(
        "--remote-cache must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]");
  }
#ifndef KILN_REDIS_TLS
  if (tls)
    throw std::runtime_error(
        "rediss:// needs a build of Kiln whose hiredis has TLS (libhiredis_ssl)");
#endif
}

RedisConnection::RedisConnection(const RedisAddress& address) : context_(nullptr, &redisFree) {
  const auto microseconds = static_cast<int64_t>(address.timeout.count() * 1e6);
  const timeval timeout{microseconds / 1000000, microseconds % 1000000};
  context_.reset(redisConnectWithTimeout(address.host.c_str(), address.port, timeout));
  if (!context_ || context_->err != 0)
    throw Unreachable(context_ ? context_->errstr : "out of memory");
  ::fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  redisSetTimeout(context_.get(), timeout);
  if (address.tls) start_tls(address);
  try {
    if (!address.user.empty()) {
      command({"AUTH", address.user, address.password});
    } else if (!address.password.empty()) {
      command({"AUTH", address.password});
    }
    if (!address.database.empty()) command({"SELECT", address.database});
    command({"PING"});
  } catch (const std::runtime_error& problem) {
    throw Unreachable(problem.what());
  }
}

void RedisConnection::start_tls([[maybe_unused]] const RedisAddress& address) {
#ifdef KILN_REDIS_TLS
  // hiredis's own context would not check the host's name.
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> settings(SSL_CTX_new(TLS_client_method()),
                                                              &SSL_CTX_free);
  const int loaded =
      address.ca_file.empty()
          ? SSL_CTX_set_default_verify_paths(settings.get())
          : SSL_CTX_load_verify_locations(settings.get(), address.ca_file.c_str(), nullptr);
  if (loaded != 1) throw Unreachable("cannot read the certificates in " + address.ca_file);
  SSL_CTX_set_verify(settings.get(), SSL_VERIFY_PEER, nullptr);
  SSL* ssl = SSL_new(settings.get());
  SSL_set1_host(ssl, address.host.c_str());
  SSL_set_tlsext_host_name(ssl, address.host.c_str());
  if (redisInitiateSSL(context_.get(), ssl) == REDIS_OK) return;
  SSL_free(ssl);
  throw Unreachable(context_->errstr);
#endif
}

RedisReply RedisConnection::command(const std::vector<std::string_view>& arguments) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view argument : arguments) {
    starts.push_back(argument.data());
    sizes.push_back(argument.size());
  }
  const std::unique_ptr<redisReply, void (*)(void*)> raw(
      static_cast<redisReply*>(redisCommandArgv(context_.get(), static_cast<int>(starts.size()),
                                                starts.data(), sizes.data())),
      &freeReplyObject);
  if (!raw) throw Unreachable(context_->errstr);
  if (raw->type == REDIS_REPLY_ERROR) throw std::runtime_error(std::string(raw->str, raw->len));
  RedisReply reply{.number = raw->integer};
  for (size_t i = 0; i < raw->elements; ++i) {
    const redisReply& element = *raw->element[i];
    if (element.type == REDIS_REPLY_STRING) reply.values.emplace_back(element.str, element.len);
  }
  return reply;
}

}  // namespace kiln
