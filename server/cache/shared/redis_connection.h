// One blocking connection to Redis or Valkey, for one thread at a time.
#pragma once

#include "server/cache/shared/shared_store.h"

struct redisContext;

namespace kiln {

struct RedisAddress {
  // Throws std::runtime_error, whose text holds no password.
  explicit RedisAddress(const SharedOptions& options);

  std::string host;
  int port = 6379;
  std::string user;
  std::string password;
  std::string database;
  bool tls = false;
  std::string ca_file;
  Seconds timeout;
};

struct RedisReply {
  int64_t number = 0;
  // The elements of an array.
  std::vector<std::string> values;
};

class RedisConnection {
 public:
  // Throws Unreachable, also for a wrong password.
  explicit RedisConnection(const RedisAddress& address);

  // Throws Unreachable, after which the connection is of no use, or std::runtime_error with
  // the server's own error.
  RedisReply command(const std::vector<std::string_view>& arguments);

 private:
  void start_tls(const RedisAddress& address);

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace kiln
