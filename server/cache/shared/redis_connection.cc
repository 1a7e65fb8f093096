#include "server/cache/shared/redis_connection.h"

#include <hiredis/hiredis.h>
#include <poll.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/config/token_file.h"
#include "server/cache/shared/transport.h"
#include "server/cache/shared/url.h"

namespace kiln {
namespace {

constexpr std::string_view kRedisTimedOut = "it did not answer within --remote-timeout";

std::string formatted_command(const RedisCommand& command) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view argument : command) {
    starts.push_back(argument.data());
    sizes.push_back(argument.size());
  }
  char* formatted = nullptr;
  const long long size = redisFormatCommandArgv(&formatted, static_cast<int>(starts.size()),
                                                starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owned(formatted, &redisFreeCommand);
  return {owned.get(), static_cast<size_t>(size)};
}

void collect_strings(const redisReply& reply, std::vector<std::string>& values) {
  if (reply.type == REDIS_REPLY_STRING || reply.type == REDIS_REPLY_STATUS)
    values.emplace_back(reply.str, reply.len);
  for (size_t i = 0; i < reply.elements; ++i) collect_strings(*reply.element[i], values);
}

std::string with_certificate_hint(const char* problem, const RedisAddress& address) {
  return fmt::format("{}; {}", problem,
                     address.cert_file.empty()
                         ? "Redis may want a client certificate, as it does by default: give "
                           "--remote-cert-file and --remote-key-file"
                         : "Redis may not accept the certificate in --remote-cert-file");
}

}  // namespace

RedisAddress::RedisAddress(const SharedOptions& options) : timeout(options.timeout) {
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
  if (!options.password_file.empty()) password = read_password_file(options.password_file);
  const Url url = parse_url("redis://" + std::string(rest)).value_or(Url());
  host = url.host;
  port = url.port.value_or(port);
  database = url.path;
  if (host.empty() || port == 0 || (!database.empty() && !parse_unsigned(database))) {
    throw std::runtime_error(
        "--remote-cache must look like redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]");
  }
  if (tls) {
    ca_file = ca_file_or_systems(options.ca_file, "--remote-ca");
    if (!options.cert_file.empty()) {
      cert_file = checked_pem_file(options.cert_file, "CERTIFICATE", "--remote-cert-file");
      key_file = checked_pem_file(options.key_file.empty() ? options.cert_file : options.key_file,
                                  "PRIVATE KEY", "--remote-key-file");
    }
  } else {
    check_no_ca_is_given(options, "redis://");
    check_plaintext_is_allowed(host, options.allow_plaintext, "--remote-cache", "rediss://");
  }
}

RedisConnection::RedisConnection(const RedisAddress& address)
    : timeout_(address.timeout), reader_(redisReaderCreate(), &redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
  const std::string host = contains(address.host, ":") ? "[" + address.host + "]" : address.host;
  // The scheme only says whether to start TLS. No HTTP is spoken.
  curl_.reset(fmt::format("http{}://{}:{}", address.tls ? "s" : "", host, address.port),
              address.ca_file, timeout_);
  curl_.set(CURLOPT_CONNECT_ONLY, 1L);
  curl_.set(CURLOPT_SSL_ENABLE_ALPN, 0L);
  curl_.set(CURLOPT_PROXY, "");
  if (!address.cert_file.empty()) {
    curl_.set(CURLOPT_SSLCERT, address.cert_file.c_str());
    curl_.set(CURLOPT_SSLKEY, address.key_file.c_str());
  }
  try {
    curl_.perform();
  } catch (const Unreachable& problem) {
    // Up to TLS 1.2, a server refuses a client with an alert in the handshake.
    if (!contains(problem.what(), " alert ")) throw;
    throw Unreachable(with_certificate_hint(problem.what(), address));
  }

  std::vector<RedisCommand> greeting;
  if (!address.user.empty()) {
    greeting.push_back({"AUTH", address.user, address.password});
  } else if (!address.password.empty()) {
    greeting.push_back({"AUTH", address.password});
  }
  if (!address.database.empty()) greeting.push_back({"SELECT", address.database});
  greeting.push_back({"PING"});
  std::vector<RedisReply> replies;
  try {
    replies = pipeline(greeting);
  } catch (const Unreachable& problem) {
    // In TLS 1.3, a client learns that it was refused only when it uses the connection.
    if (!address.tls || problem.what() == kRedisTimedOut) throw;
    throw Unreachable(with_certificate_hint(problem.what(), address));
  }
  for (const RedisReply& reply : replies) {
    if (!reply.error.empty()) throw Unreachable(reply.error);
  }
}

void RedisConnection::check(CURLcode result, short events) {
  if (result == CURLE_OK) return;
  if (result != CURLE_AGAIN) throw Unreachable(::curl_easy_strerror(result));
  pollfd socket{.fd = -1, .events = events};
  ::curl_easy_getinfo(curl_.get(), CURLINFO_ACTIVESOCKET, &socket.fd);
  if (::poll(&socket, 1, static_cast<int>(std::min(timeout_.count(), 1e6) * 1000)) == 0)
    throw Unreachable(std::string(kRedisTimedOut));
}

void RedisConnection::send(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t sent = 0;
    check(::curl_easy_send(curl_.get(), bytes.data(), bytes.size(), &sent), POLLOUT);
    bytes.remove_prefix(sent);
  }
}

void RedisConnection::receive() {
  char buffer[1 << 16];
  size_t received = 0;
  const CURLcode result = ::curl_easy_recv(curl_.get(), buffer, sizeof buffer, &received);
  if (result == CURLE_OK && received == 0) throw Unreachable("it closed the connection");
  check(result, POLLIN);
  redisReaderFeed(reader_.get(), buffer, received);
}

RedisReply RedisConnection::next_reply() {
  void* parsed = nullptr;
  while (true) {
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) throw Unreachable(reader_->errstr);
    if (parsed != nullptr) break;
    receive();
  }
  const std::unique_ptr<redisReply, void (*)(void*)> raw(static_cast<redisReply*>(parsed),
                                                         &freeReplyObject);
  if (raw->type == REDIS_REPLY_ERROR) return {.error = std::string(raw->str, raw->len)};
  RedisReply reply{.number = raw->integer};
  collect_strings(*raw, reply.values);
  return reply;
}

std::vector<RedisReply> RedisConnection::pipeline(const std::vector<RedisCommand>& commands) {
  std::string request;
  for (const RedisCommand& command : commands) request += formatted_command(command);
  send(request);
  std::vector<RedisReply> replies(commands.size());
  for (RedisReply& reply : replies) reply = next_reply();
  return replies;
}

}  // namespace kiln
