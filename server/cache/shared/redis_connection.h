// One blocking connection to Redis or Valkey, for one thread at a time. libcurl carries the bytes,
// since few builds of hiredis have TLS.
#pragma once

#include "server/cache/shared/curl.h"

struct redisReader;

namespace kiln {

struct RedisAddress {
  // Parses the address. Throws std::runtime_error for invalid options. The error's text never
  // contains the password.
  explicit RedisAddress(const SharedOptions& options);

  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  std::string database;
  bool tls = false;
  std::string ca_file;
  // Both are empty if there is no client certificate.
  std::string cert_file;
  std::string key_file;
  Seconds timeout;
};

using RedisCommand = std::vector<std::string_view>;

struct RedisReply {
  // The server's own error, or empty.
  std::string error;
  int64_t number = 0;
  // The reply's string, or all the strings in its arrays.
  std::vector<std::string> values;
};

class RedisConnection {
 public:
  // Connects and authenticates. Throws Unreachable on failure, which includes a wrong password.
  explicit RedisConnection(const RedisAddress& address);

  // Sends the commands together, and returns a reply for each. Throws Unreachable, after which the
  // connection is of no use.
  std::vector<RedisReply> pipeline(const std::vector<RedisCommand>& commands);

 private:
  // Checks the `result` of a send or a receive. If the operation would have blocked, waits for
  // `events` on the socket. Throws Unreachable on an error or a timeout.
  void check(CURLcode result, short events);
  void send(std::string_view bytes);
  void receive();
  RedisReply next_reply();

  Curl curl_;
  Seconds timeout_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
};

}  // namespace kiln
