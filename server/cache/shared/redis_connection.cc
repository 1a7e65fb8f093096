#include "server/cache/shared/redis_connection.h"

#include <hiredis/hiredis.h>
#include <poll.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/config/token_file.h"
#include "server/cache/shared/transport.h"
#include "server/cache/shared/url.h"

namespace kiln {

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
  curl_.perform();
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

void RedisConnection::check(CURLcode result, short events) {
  if (result == CURLE_OK) return;
  if (result != CURLE_AGAIN) throw Unreachable(::curl_easy_strerror(result));
  pollfd socket{.fd = -1, .events = events};
  ::curl_easy_getinfo(curl_.get(), CURLINFO_ACTIVESOCKET, &socket.fd);
  if (::poll(&socket, 1, static_cast<int>(std::min(timeout_.count(), 1e6) * 1000)) == 0)
    throw Unreachable("it did not answer within --remote-timeout");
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

RedisReply RedisConnection::command(const std::vector<std::string_view>& arguments) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string_view argument : arguments) {
    starts.push_back(argument.data());
    sizes.push_back(argument.size());
  }
  char* formatted = nullptr;
  const long long size = redisFormatCommandArgv(&formatted, static_cast<int>(starts.size()),
                                                starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> request(formatted, &redisFreeCommand);
  send({request.get(), static_cast<size_t>(size)});
  void* parsed = nullptr;
  while (parsed == nullptr) {
    receive();
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) throw Unreachable(reader_->errstr);
  }
  const std::unique_ptr<redisReply, void (*)(void*)> raw(static_cast<redisReply*>(parsed),
                                                         &freeReplyObject);
  if (raw->type == REDIS_REPLY_ERROR) throw std::runtime_error(std::string(raw->str, raw->len));
  RedisReply reply{.number = raw->integer};
  for (size_t i = 0; i < raw->elements; ++i) {
    const redisReply& element = *raw->element[i];
    if (element.type == REDIS_REPLY_STRING) reply.values.emplace_back(element.str, element.len);
  }
  return reply;
}

}  // namespace kiln
